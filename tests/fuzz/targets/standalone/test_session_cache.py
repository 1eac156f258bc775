import onnx
import pytest

from fusefuzz.targets.standalone.session_cache import SessionCache

JOB = {"kind": "fused", "model": b"model", "inputs": {}, "disabled_passes": [], "retains_session": True}
SEEDED_MODEL = onnx.helper.make_node("RandomNormal", [], ["y"], seed=1.0).SerializeToString()


def load_session(job, reply):
    reply["fired_passes"] = ["Fusion"]
    return object()


def is_session_shared(first_job, second_job):
    cache = SessionCache()
    return cache.get_session(first_job, {}, load_session) is cache.get_session(second_job, {}, load_session)


def test_other_inputs_share_the_session_and_its_trace():
    cache, reply = SessionCache(), {}
    session = cache.get_session(JOB, {}, load_session)
    assert cache.get_session(JOB | {"inputs": {"x": 1}, "retains_session": False}, reply, load_session) is session
    assert reply == {"fired_passes": ["Fusion"]}


@pytest.mark.parametrize("change", [{"model": b"other"}, {"disabled_passes": ["Fusion"]}, {"kind": "unfused"}])
def test_other_load_settings_get_another_session(change):
    assert not is_session_shared(JOB, JOB | change)


def test_job_uses_the_cache_only_on_request():
    assert not is_session_shared(JOB, {key: value for key, value in JOB.items() if key != "retains_session"})
    assert not is_session_shared(JOB | {"retains_session": False}, JOB)


def test_seeded_model_is_retained_only_for_an_envelope(tmp_path):
    (path := tmp_path / "model.onnx").write_bytes(SEEDED_MODEL)
    for model in (SEEDED_MODEL, str(path)):
        job = JOB | {"model": model}
        assert not is_session_shared(job, job)
        assert is_session_shared(job | {"kind": "output_bounds"}, job | {"kind": "output_bounds"})

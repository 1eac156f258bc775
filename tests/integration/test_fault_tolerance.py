"""Campaigns under time limits, signals, killed processes, write errors and lost cluster workers."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

import psutil
import pytest
from support import COMMAND, FAULTY, get_usage_error, posix_only, read_findings, read_summary, run_cli, wait_until
from support.cluster import LoopbackCluster

from fusefuzz import UsageError
from fusefuzz.campaign import dask_pool
from fusefuzz.campaign.dask_pool import DaskPool

pytestmark = pytest.mark.slow

# An exception is the cheapest failure to classify and to reduce.
FAULTY_TARGET = ("--target", f"{FAULTY}:exception")
FAILING_CAMPAIGN = ("--family", "bounds", *FAULTY_TARGET)
# Two rounds, so that much of the work remains when the first finding is printed.
PROGRAM_LIMIT = ("--max-programs", 128)
REPORT_NAMES = ("summary.json", "summary.md", "junit.xml", "report.html")


@pytest.fixture
def cluster(tmp_path):
    cluster = LoopbackCluster(tmp_path)
    yield cluster
    cluster.close()


def start_campaign(output_directory, *options):
    """Return the process of a campaign once it has printed its first finding, and that finding's id."""
    command = [*COMMAND, "run", "--seed", "0", "--jobs", "2", "--out", output_directory, *map(str, options)]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    line = next(line for line in process.stdout if line.startswith("found "))
    return process, line.split()[1].rstrip(":")


def get_surviving_processes(processes):
    _, remaining = psutil.wait_procs(processes, timeout=10)
    return [process for process in remaining if process.status() != psutil.STATUS_ZOMBIE]


def get_deterministic_results(directory):
    summary = read_summary(directory)
    return {key: summary[key] for key in ("programs", "findings", "passes", "rejected", "complete")}


@pytest.fixture(scope="module")
def expected_results(tmp_path_factory):
    """The results of a local campaign in which no process is killed."""
    directory = tmp_path_factory.mktemp("expected") / "out"
    run_cli("run", "--seed", 0, *FAILING_CAMPAIGN, *PROGRAM_LIMIT, "--out", directory, status=1)
    return get_deterministic_results(directory)


@posix_only
@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_signal_writes_every_report(signal_number, output_directory):
    process, finding_id = start_campaign(output_directory, *FAILING_CAMPAIGN, "--max-time", "10m")
    process.send_signal(signal_number)
    assert process.communicate(timeout=60)[1] == ""
    assert process.returncode == 128 + signal_number
    assert all((output_directory / name).is_file() for name in REPORT_NAMES)
    summary = read_summary(output_directory)
    assert (summary["complete"], finding_id in summary["findings"]) == (False, True)


def test_killed_campaign_leaves_readable_directory_and_no_process(output_directory):
    process, finding_id = start_campaign(output_directory, *FAILING_CAMPAIGN, "--max-time", "10m")
    descendants = psutil.Process(process.pid).children(recursive=True)
    process.kill()
    process.wait()
    assert len(descendants) >= 4
    assert get_surviving_processes(descendants) == []
    assert f"still fails: {finding_id}" in run_cli("replay", output_directory, *FAULTY_TARGET, status=1).stdout
    run_cli("merge", output_directory, "--out", "merged", status=1)


@pytest.mark.skipif(sys.platform != "linux", reason="the server forks only on Linux")
def test_hanging_pass_exits_with_its_fork_server(output_directory):
    options = ["--family", "bounds", "--target", f"{FAULTY}:infinite_loop", "--jobs", "1", "--seed", "0"]
    process = psutil.Popen([*COMMAND, "run", *options, "--out", output_directory], stdout=subprocess.DEVNULL)

    def get_descendants_once_hanging():
        # The worker, its fork server, and the child that runs the pass.
        descendants = process.children(recursive=True)
        return descendants if len(descendants) >= 3 and descendants[-1].cpu_times().user >= 1 else None

    descendants = wait_until(get_descendants_once_hanging)
    descendants[-1].parent().kill()
    process.kill()
    assert get_surviving_processes(descendants) == []


def test_externally_killed_processes_do_not_change_results(expected_results, tmp_path):
    process, _ = start_campaign(tmp_path / "killed", *FAILING_CAMPAIGN, *PROGRAM_LIMIT)
    psutil.Process(process.pid).children(recursive=True)[-1].kill()
    psutil.Process(process.pid).children()[-1].kill()
    process.communicate(timeout=200)
    assert get_deterministic_results(tmp_path / "killed") == expected_results


def test_finding_is_saved_unreduced_at_time_limit(output_directory):
    slow_pass = "import time\ndef fuse(model):\n    time.sleep(0.5)\n    return wrong_value(model)\n"
    Path("slow.py").write_text(FAULTY.read_text() + slow_pass)
    options = ("--family", "bounds", "--target", "slow.py:fuse", "--jobs", 1, "--seed", 0, "--max-time", "8s")
    run_cli("run", *options, "--out", output_directory, status=1)
    assert not any(finding["shrunk"] for finding in read_findings(output_directory))
    assert read_summary(output_directory)["complete"]
    run_cli("replay", output_directory, "--target", f"{FAULTY}:wrong_value", status=1)


@posix_only
def test_write_error_exits_2_and_leaves_no_partial_file(output_directory):
    import resource

    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))

    options = (*FAILING_CAMPAIGN, "--seed", 0, "--max-programs", 20, "--out", output_directory)
    assert "Cannot write" in get_usage_error("run", *options, preexec_fn=limit_file_size)
    assert list(output_directory.rglob("*.partial")) == []


def test_only_one_of_two_concurrent_campaigns_uses_directory(output_directory):
    command = [
        *COMMAND,
        "run",
        "--family",
        "not-where",
        "--max-programs",
        "5",
        "--jobs",
        "1",
        "--out",
        output_directory,
    ]
    processes = [
        subprocess.Popen([*command, "--seed", seed], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        for seed in "01"
    ]
    is_refused = ["never overwritten" in process.communicate(timeout=200)[1] for process in processes]
    assert sorted(is_refused) == [False, True]
    assert read_summary(output_directory)["seed"] == is_refused.index(False)


def test_cluster_gives_local_results_although_worker_is_killed(expected_results, cluster, tmp_path):
    killed_worker, _ = cluster.add_worker(), cluster.add_worker()
    Path("passes.py").write_text(FAULTY.read_text())
    options = ("--family", "bounds", "--target", "passes.py:exception", *PROGRAM_LIMIT)
    process, _ = start_campaign(tmp_path / "remote", *options, "--scheduler", cluster.address)
    killed_worker.kill()
    assert process.poll() is None
    killed_worker.wait()
    # A worker that joins now must use the embedded copy of the file.
    Path("passes.py").unlink()
    cluster.add_worker()
    process.communicate(timeout=200)
    assert get_deterministic_results(tmp_path / "remote") == expected_results


def test_workers_with_different_versions_are_refused(cluster, tmp_path):
    for version in "12":
        (tmp_path / version).mkdir()
        (tmp_path / version / "user_pass.py").write_text(f"def fuse(model):\n    return model  # {version}\n")
        cluster.add_worker(env=os.environ | {"PYTHONPATH": str(tmp_path / version)})
    assert "different versions" in get_usage_error("run", "--scheduler", cluster.address, "--target", "user_pass:fuse")


def test_unreachable_scheduler_is_usage_error(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(dask_pool, "CONNECT_TIMEOUT_SECONDS", 0.5)
    with socket.socket() as bound_socket:
        bound_socket.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{bound_socket.getsockname()[1]}"
        with pytest.raises(UsageError, match="Cannot connect"):
            DaskPool(address)


def test_scheduler_without_workers_is_reported_at_time_limit(cluster):
    assert "no workers, after 1 s" in get_usage_error("run", "--scheduler", cluster.address, "--max-time", "1s")


@posix_only
@pytest.mark.parametrize("signal_name", ["SIGINT", "SIGKILL"])
def test_loss_of_scheduler_is_usage_error_and_keeps_findings(signal_name, cluster, output_directory):
    cluster.add_worker()
    options = (*FAILING_CAMPAIGN, "--scheduler", cluster.address)
    process, finding_id = start_campaign(output_directory, *options, "--max-time", "10m")
    cluster.scheduler.send_signal(signal.Signals[signal_name])
    message = process.communicate(timeout=60)[1]
    assert len(message.splitlines()) == 1, message
    assert (process.returncode, "Dask scheduler" in message) == (2, True)
    summary = read_summary(output_directory)
    assert (summary["complete"], finding_id in summary["findings"]) == (False, True)


def test_cluster_pool_grows_and_reports_killed_worker(cluster):
    cluster.add_worker()
    with contextlib.closing(DaskPool(cluster.address)) as pool:
        assert pool.worker_count == 1
        cluster.add_worker()
        wait_until(lambda: pool.worker_count == 2)
        with pytest.raises(BrokenProcessPool):
            pool.submit(os._exit, 1).result(timeout=60)

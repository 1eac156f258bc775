from fusefuzz.triage.features import FEATURE_TEXTS, Feature, FeatureKey


def test_every_key_has_a_text():
    assert list(FEATURE_TEXTS) == list(FeatureKey)


def test_non_empty_texts_are_unique():
    texts = [text for text in FEATURE_TEXTS.values() if text]
    assert len(texts) == len(set(texts))


def test_text_is_derived_from_key_and_arguments():
    assert Feature(FeatureKey.OPTION_SET, None, arguments=("Gemm", "alpha")).text == "Gemm.alpha is set"


def test_identity_omits_value():
    feature = Feature(FeatureKey.OPTION_VALUE, None, arguments=("Softmax", "axis"), value=1)
    assert (feature.text, feature.identity) == ("Softmax.axis=1", "Softmax.axis=?")

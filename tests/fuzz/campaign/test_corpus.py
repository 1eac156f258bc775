import random
from collections import Counter

from fusefuzz.campaign.corpus import (
    ENTRY_LIFETIME_PROGRAMS,
    MAX_ENTRIES_PER_FAMILY,
    MIN_ENTRIES_PER_FAMILY,
    Corpus,
    CorpusCandidate,
    list_features,
    merge_parents,
)
from fusefuzz.oracle.verdict import Equivalent
from fusefuzz.strategies.choice_protocol import ChoiceSequence
from fusefuzz.strategies.generation import GeneratedProgram

PLAIN, MUTATED = ChoiceSequence(b"plain"), ChoiceSequence(b"mutated", (b"m",))


def add_candidates(corpus, *entries, program_count=0):
    candidates = [CorpusCandidate("family", choices, features) for choices, features in entries]
    corpus.add_candidates(candidates, Counter(family=program_count))
    return set(corpus.sample_parents(random.Random(0), {"family": 1000})["family"])


def create_entries(count):
    return [(ChoiceSequence(bytes([index])), (index,)) for index in range(count)]


def test_only_a_candidate_with_a_new_feature_is_added():
    corpus = Corpus()
    assert add_candidates(corpus, (MUTATED, ("a",)), (PLAIN, ("a",))) == {PLAIN}
    assert add_candidates(corpus, (MUTATED, ("a", "b"))) == {PLAIN, MUTATED}


def test_oldest_entry_is_removed_at_the_limit_and_its_feature_is_new_again():
    corpus, entries = Corpus(), create_entries(MAX_ENTRIES_PER_FAMILY + 1)
    assert add_candidates(corpus, *entries) == {choices for choices, _ in entries[1:]}
    assert MUTATED in add_candidates(corpus, (MUTATED, (0,)))


def test_entries_expire_down_to_the_minimum():
    corpus, entries = Corpus(), create_entries(MIN_ENTRIES_PER_FAMILY + 5)
    add_candidates(corpus, *entries)
    assert len(add_candidates(corpus, entries[-1], program_count=ENTRY_LIFETIME_PROGRAMS - 1)) == len(entries)
    assert len(add_candidates(corpus, entries[-1], program_count=ENTRY_LIFETIME_PROGRAMS)) == MIN_ENTRIES_PER_FAMILY


def test_features_pair_passes_and_rewrite_with_mutations_and_include_branches():
    generated = GeneratedProgram(None, ["bare"], (), False, MUTATED)
    verdict = Equivalent(fired_passes=["Pass"], pass_coverage={"points": [7]})
    assert list_features(generated, verdict, "Pass: A -> B") == (("Pass", "bare"), ("Pass: A -> B", "bare"), 7)


def test_parent_is_not_replaced_by_one_with_more_mutations():
    parents = {"first": PLAIN, "second": MUTATED}
    merge_parents(parents, {"first": MUTATED, "second": PLAIN, "third": MUTATED})
    assert parents == {"first": PLAIN, "second": PLAIN, "third": MUTATED}

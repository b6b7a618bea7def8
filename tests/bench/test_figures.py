"""The arithmetic behind the benchmarks' verdicts."""

from tests.bench.figures import Figure, interleaved


def test_trials_take_turns_and_the_first_round_does_not_count():
    values = iter([900, (900, 900), 1, (5, 50), 3, (4, 70), 2, (6, 60)])
    assert interleaved(3, values.__next__, values.__next__) == [2, (5, 60)]


def test_target_is_for_the_ratio_when_there_is_a_peer():
    assert Figure("start", 150, "ms", 0.6, "srt", 300).is_hit
    assert not Figure("start", 200, "ms", 0.6, "srt", 300).is_hit
    assert not Figure("speed", 1200, "MB/s", 1.3, "Squid", 1000, at_least=True).is_hit
    assert str(Figure("verdict", 6, "ms", 5)).split()[-4:] == ["≤", "5", "ms", "MISS"]

from fedbridge.retrieval.fusion import fuse_rankings, score_ranking


def test_score_is_weight_over_offset_plus_rank():
    assert score_ranking("abc", weight=12, rank_offset=2) == {"a": 6, "b": 4, "c": 3}


def test_item_in_both_rankings_outranks_the_top_item_of_each():
    assert fuse_rankings([(0.4, "ab"), (0.6, "cb")]) == ["b", "c", "a"]

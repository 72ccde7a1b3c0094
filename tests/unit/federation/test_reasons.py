from fedbridge.federation.reasons import DeclineReason, DropReason


def test_every_reason_code_has_a_distinct_value_and_description():
    codes = [*DeclineReason, *DropReason]

    assert len(set(codes)) == len({code.description for code in codes}) == len(codes)

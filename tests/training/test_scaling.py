import pytest

from benchmarks import scaling

PROGRAM = """
  %sum = (f32[4,8]{1,0}, /*index=1*/f32[], pred[2]{0}) all-reduce(%a, %b, %c), to_apply=%add
  %part = f32[4,8]{1,0} get-tuple-element(%all-reduce.1), index=0
  ROOT %mine = bf16[16]{0} reduce-scatter(%d), dimensions={0}
"""


def test_collectives_are_read_from_a_program_and_timed_on_a_ring():
    found = scaling.collectives(PROGRAM, devices=4)
    assert found == {"all-reduce": [134], "reduce-scatter": [128]}
    seconds = scaling.talk_seconds(scaling.Cost(0, found, 0, 0), 4, bandwidth=10, latency=1)
    assert seconds == pytest.approx((2 * 134 + 128) * 0.75 / 10 + 3 * 2)

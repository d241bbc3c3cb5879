import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail.dialects import sse
from handrail.dialects.events import BrokenReply
from tests.support.strategies import cut


@given(st.data(), st.sampled_from([b"\n", b"\r\n", b"\r"]))
def test_frames_keep_their_bytes_and_data_at_any_cut(data, line_end):
    lines = [
        b": comment",
        b"",
        b"data:1",
        b"",
        b"id: 7",
        b"data: [2,",
        b"data: 3]",
        b"",
        'data: "猎\u2028"'.encode(),
        b"",
    ]
    stream = b"".join(line + line_end for line in lines)
    framer = sse.Framer()
    frames = [frame for piece in data.draw(cut(stream)) for frame in framer.feed(piece)]
    assert b"".join(frames) + framer.rest == stream
    assert [sse.data_of(frame) for frame in frames] == [b"", b"1", b"[2,\n 3]", '"猎\u2028"'.encode()]


def test_a_patched_frame_keeps_its_other_fields():
    assert sse.with_data(b"event: e\r\nid: 1\r\ndata: 1\r\n\r\n", 2) == b"event: e\nid: 1\ndata: 2\n\n"


def test_an_endless_line_is_refused():
    framer = sse.Framer()
    with pytest.raises(BrokenReply, match="over 32 MB"):
        for _ in range(40):
            framer.feed(b"x" * 2**20)


def test_a_line_that_no_stage_has_read_does_not_become_data():
    assert sse.with_data(b"data: 1\n\xef\xbb\xbfdata: unread\n\n", 2) == b"data: 2\n\n"

import re

from handrail.dialects import sse
from tests.fuzz.engine import fuzz
from tests.fuzz.mutations import cut

TOKENS = [
    *(b"\n", b"\n", b"\n\n", b"\r", b"\r\n", b"\r\n\r\n", b"data: ", b"data:", b"data", b"event: e", b"id: 7", b":"),
    *(b" ", b"1", b"[DONE]", b"data: 1\n\n", b"event: e\ndata: 2\n\n", b"\xff", b"\x0b", b"\xe2\x80\xa8", b"\xc2\x85"),
]


def events_by_the_standard(stream):
    """The data of each event, but for blanks, which mean nothing between JSON's tokens."""
    events, data = [], []
    for line in re.split(rb"\r\n|\n|\r", stream)[:-1]:
        name, _, value = line.partition(b":")
        if name == b"data":
            data += value.split()
        elif not line and data:
            events.append(data)
            data = []
    return events


def check_framing(pieces):
    stream, framer = b"".join(pieces), sse.Framer()
    frames = [frame for piece in pieces for frame in framer.feed(piece)]
    assert b"".join(frames) + framer.rest == stream
    assert list(filter(None, (sse.data_of(frame).split() for frame in frames))) == events_by_the_standard(stream)
    # A CRLF can be cut in two, and its LF then opens the next frame.
    at_once = sse.Framer().feed(stream)
    assert list(filter(None, map(bytes.strip, frames))) == list(filter(None, map(bytes.strip, at_once)))
    patched = b"".join(sse.with_data(frame, 5) if sse.data_of(frame) else frame for frame in frames)
    assert events_by_the_standard(patched) == [[b"5"]] * len(events_by_the_standard(stream))


def test_frames_are_the_standards_however_the_bytes_are_cut():
    def make(random):
        tokens = random.choices([*TOKENS, random.randbytes(2)], k=random.randint(1, 20))
        return (cut(random, b"".join(tokens)),)

    fuzz(make, check_framing, cases=3000)

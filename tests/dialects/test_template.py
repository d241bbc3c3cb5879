"""A frame that is read by its stream's template gives what parsing it would."""

import json
from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st

from handrail.dialects import sse
from handrail.dialects.chat.reader import ChoicesReader
from handrail.dialects.chat.writer import ChoicesWriter
from handrail.dialects.events import BrokenReply, ReportedError, Text

TEXTS = st.text('a"\\,:{} \n中😀', max_size=5) | st.sampled_from(["content", '"content":', ',"obfuscation":"'])
SMUGGLED = ['a","content":"b', 'a","refusal":"b', 'a"},"text":"b","c":{"d":"', "a\\", 'a"\ndata: "b', "\\u0061"]
PIECES = st.lists(TEXTS.map(lambda text: json.dumps(text)[1:-1]) | st.sampled_from(SMUGGLED), max_size=6)
PADDINGS = st.sampled_from(["", ',"obfuscation":"x{}"', ',"obfuscation":"x","novel":"{}"', ',"created":{}'])


def stream(pieces, padding="", space=""):
    frame = 'data: {"id":"c","choices":[{"index":0,"delta":{"content":%s"%s"}}]%s}\n\n'
    return [(frame % (space, piece, padding.format(at))).encode() for at, piece in enumerate(["a", "b", *pieces])]


def read(frames, *, by_template):
    reader, batch = ChoicesReader(), []
    try:
        for frame in frames:
            reader.frames([frame], batch) if by_template else reader.frame(frame, batch)
    except (BrokenReply, ReportedError) as error:
        return str(error)
    texts = [(each.channel.kind, each.path, each.text) for each in batch if type(each) is Text]
    return texts, [(each.frame.raw, each.frame.data) for each in batch]


@given(PIECES, PADDINGS, st.sampled_from(["", " "]))
def test_a_template_changes_nothing(pieces, padding, space):
    frames = stream(pieces, padding, space)
    assert read(frames, by_template=True) == read(frames, by_template=False)


def test_a_field_after_the_padding_is_not_carried_to_later_frames():
    frames = stream("", ',"obfuscation":"x","created":{}') + stream("", ',"obfuscation":"x{}"')
    assert read(frames, by_template=True) == read(frames, by_template=False)


def test_openais_padded_frames_are_not_parsed(monkeypatch):
    frames, reader, batch = stream("cde", ',"obfuscation":"x{}"'), ChoicesReader(), []
    reader.frames(frames[:2], batch)
    monkeypatch.delattr("handrail.dialects.frames.parse_if_unambiguous")
    reader.frames(frames[2:], batch)
    assert "".join(each.text for each in batch) == "abcde"


@given(PIECES, PADDINGS, TEXTS.filter(bool) | st.just("\ud83d"))
def test_a_template_writes_an_edited_text_as_a_parsed_frame_does(pieces, padding, new):
    def written(*, by_template):
        reader, batch = ChoicesReader(), []
        with suppress(BrokenReply, ReportedError):
            for frame in stream(pieces, padding):
                reader.frames([frame], batch) if by_template else reader.frame(frame, batch)
        edited = [each.with_text(new) if type(each) is Text else each for each in batch]
        frames = ChoicesWriter("m", chat=True).frames(edited)
        return [(json.loads(sse.data_of(frame.raw)), frame.data) for frame in frames]

    assert written(by_template=True) == written(by_template=False)

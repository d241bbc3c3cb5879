import json

from handrail.testing import assistant, failure, result, tool_use, user
from tests.support.media import DATA, FILES, IMAGES, PDF

STAGE = {"use": "replace_media"}


def test_only_the_listed_kinds_are_replaced_also_in_results(serve, upstream, dialect, stream):
    use = tool_use("look")
    history = [user([IMAGES[dialect], FILES[dialect]]), assistant(None, use), result(use.id, [IMAGES[dialect]])]
    gateway = serve({**STAGE, "kinds": ["image"], "note": "No {kind}."})
    gateway.ask(history, stream)
    (seen,) = upstream.seen
    assert [message.text for message in seen.messages] == ["No image.", "", "No image."]
    assert DATA not in seen.text and PDF in seen.text
    assert gateway.decided("replace_media", "drop_media") == 1


def test_an_image_that_is_sent_as_a_file_is_an_image(serve, upstream, dialect):
    file = json.loads(json.dumps(FILES[dialect]).replace("application/pdf", "image/png"))
    serve({**STAGE, "kinds": ["image"], "note": "No {kind}."}).ask([user([file])])
    assert upstream.seen[0].last == "No image."


def test_each_kind_is_named(serve, upstream):
    audio, video = {"type": "input_audio", "input_audio": {"data": DATA}}, {"video_url": {"url": "http://a.test/v"}}
    serve({**STAGE, "note": "{kind}"}).ask([user([IMAGES["chat"], audio, video, FILES["chat"]])])
    assert upstream.seen[0].last.split() == ["image", "audio", "video", "file"]


def test_its_condition_sees_a_fallbacks_model_wherever_it_is_listed(serve, upstream, dialect, stream):
    upstream.says(failure(500), "ok")
    gateway = serve({**STAGE, "when": "model == 'blind'"}, {"use": "fallback", "models": ["blind"]})
    gateway.ask([user([IMAGES[dialect]])], stream)
    assert [DATA in seen.text for seen in upstream.seen] == [True, False]

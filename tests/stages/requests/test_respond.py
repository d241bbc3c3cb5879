from tests.support.clients import every_dialect

RESPOND = {"use": "respond", "text": "你好. We open at 9.", "when": "user_text.contains('hours')"}


@every_dialect
def test_it_answers_without_a_model(serve, upstream, stream):
    gateway = serve(RESPOND)
    answer = gateway.ask("your hours?", stream)
    assert (answer.content, answer.finish) == ("你好. We open at 9.", "stop")
    assert gateway.post("hours", stream=stream).headers["x-handrail-action"] == "respond"
    assert not upstream.seen
    assert gateway.ask("anything else", stream).content == "ok"


def test_outer_stages_see_the_answer_and_usage_is_sent_if_asked_for(serve):
    sdk = serve({"use": "response_filter", "terms": ["9"]}, RESPOND).sdk
    messages = [{"role": "user", "content": "hours"}]
    with sdk.chat.completions.stream(model="m", messages=messages, stream_options={"include_usage": True}) as events:
        completion = events.get_final_completion()
    assert completion.choices[0].message.content == "你好. We open at [REDACTED]."
    assert completion.usage.total_tokens == 0

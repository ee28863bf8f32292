import pytest
from language_model import KEY, completion
from live import Client


@pytest.fixture
def client(cluster, language_model):
    client = Client(cluster.serve(*language_model.flags))
    yield client
    client.socket.close()


def test_a_language_model_writes_and_enhances_prompts(language_model, client):
    language_model.will_say('Here:\n```json\n{"prompts": ["dawn", "noon", "dusk", "extra"]}\n```')
    client.start(initial_rollout_prompt="a day", generation_segment_cap=3).until("ltx2_stream_complete")
    path, authorization, request = language_model.asked[0]
    assert (path, authorization, request["model"]) == ("/v1/chat/completions", f"Bearer {KEY}", "poet")
    assert "a day" in request["messages"][-1]["content"]
    assert client.last("seed_prompts_updated").items() >= {"model": "poet", "fallback_used": False}.items()

    language_model.will_say('{"prompts": ["wet dawn"]}', '{"prompts": ["a long thunder"]}')
    client.send("rewrite_seed_prompts", rewrite_instruction="rain", prompt_window_prompts=["dawn"])
    client.until("prompt_sources_blocked")
    client.send("append_prompt", prompt="thunder")
    client.until("ltx2_segment_start", source="user_enhanced")
    assert client.all("ltx2_segment_start", "prompt") == ["dawn", "noon", "dusk", "wet dawn", "a long thunder"]


def test_when_it_fails_the_typed_text_plays(language_model, client):
    language_model.replies = [(500, completion(""))]
    language_model.will_say("I cannot.", '{"prompts": []}', None)
    client.start(["a"]).until("prompt_sources_blocked")
    for instruction in "bcd":
        client.send("rewrite_seed_prompts", rewrite_instruction=instruction)
        client.until("rewrite_seed_prompts_complete", fallback_used=True)
        client.until("prompt_sources_blocked")
    client.send("append_prompt", prompt="e")
    assert "prompt_fallback_used" in client.until("ltx2_segment_start")
    assert client.all("ltx2_segment_start", "prompt") == ["a", "a b", "a b c", "a b c d", "e"]

from searches import hard_attempts
from support import model_of

import hearsee
from hearsee.stt.rules import Draft


def test_looking_ahead_changes_close_calls_and_leaves_the_cache_as_a_plain_run_would():
    model = model_of(hearsee.Transcriber("tiny", precision="float32"))  # int8 rounds differently in a batch
    attempts = hard_attempts(model, look_ahead=True)
    assert [one.draft.tokens for one in attempts] != [one.draft.tokens for one in hard_attempts(model, False)]
    for attempt in attempts:
        replay, errors = Draft(model.spec), []
        with model.start([attempt.encoded]) as batch:
            logits = batch.prompt([model.spec.prompt("de")])[-1]
            for token, recorded in zip(attempt.draft.tokens, attempt.draft.log_probs, strict=True):
                best = replay.choose(logits[0])
                chosen = best if best.token == token else best.rival
                assert chosen.token == token
                errors.append(abs(chosen.log_prob - recorded))
                replay.add(chosen)
                logits = batch.step([token])
        assert max(errors) < 1e-3


def test_the_cache_grows_without_changing_the_result(tiny, monkeypatch):
    roomy = [one.draft.tokens for one in hard_attempts(model_of(tiny), look_ahead=True)]
    monkeypatch.setattr("hearsee.stt.whisper.cpu.model._FIRST_ROOM", 4)
    assert [one.draft.tokens for one in hard_attempts(model_of(tiny), look_ahead=True)] == roomy

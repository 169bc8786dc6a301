"""Each of the paper's equations, stated again in NumPy on the model's own hidden states."""

import numpy as np
import pytest

from jaxdlg.models import inputs, memory
from jaxdlg.models.states import Memory
from jaxdlg.tasks.unitranser.settings import loss_weights


def softmax(scores):
    powers = np.exp(scores - scores.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def dense(layer, x):
    return x @ layer["kernel"] + layer["bias"]


def cosine(a, b):
    return a @ b / np.linalg.norm(a) / np.linalg.norm(b)


def states(model, context, targets):
    understood = model.understand(context, targets.route)
    utterances, hidden = targets.corrupted.utterances, targets.corrupted.masked_patches
    zeroed = utterances._replace(patches=utterances.patches * ~hidden[..., None])
    return {
        "understood": understood,
        "corrupted": model.encoder(zeroed, understood.memory),
        "reply_logits": model.decoder(targets.replies, understood.condition, False),
        "product_keys": model.product_keys(targets.rankings.candidates),
        "losses": model(context, targets),
    }


@pytest.fixture(scope="module")
def seen(trial):
    return trial.apply(*trial.pack, method=states)


def check(seen, name, terms):
    assert terms, f"the pack has nothing for {name}"
    np.testing.assert_allclose(seen["losses"][name], (sum(terms), len(terms)), rtol=1e-4)


def test_eq_1_replies(trial, seen):
    replies, probabilities = trial.pack[1].replies, softmax(seen["reply_logits"])
    places = np.flatnonzero(replies.owner >= 0)
    check(seen, "text", [-np.log(probabilities[at, replies.targets[at]]) for at in places])


def test_eq_3_masked_words(trial, seen):
    corrupted, words = trial.pack[1].corrupted, trial.params["words"]
    probabilities = softmax(seen["corrupted"].words @ words["table"]["embedding"].T)
    pairs = [p for p in zip(corrupted.masked_words, corrupted.true_words, strict=True) if p[0] >= 0]
    assert all(corrupted.utterances.words[at] == inputs.MASK != word for at, word in pairs)
    check(seen, "mlm", [-np.log(probabilities[at, word]) for at, word in pairs])


def test_eqs_4_and_5_masked_patches(trial, seen):
    corrupted = trial.pack[1].corrupted
    guesses = dense(trial.params["patch_head"], seen["corrupted"].patches[corrupted.masked_patches])
    true = corrupted.utterances.patches[corrupted.masked_patches].astype(np.float32)
    true /= np.linalg.norm(true, axis=-1, keepdims=True)
    check(seen, "mpm", list(((guesses - true) ** 2).sum(-1)))


def test_eq_6_image_text_matching(trial, seen):
    matched = trial.pack[1].corrupted.matched
    p = 1 / (1 + np.exp(-dense(trial.params["match_head"], seen["corrupted"].cls)[:, 0]))
    losses = -(matched * np.log(p) + (1 - matched) * np.log(1 - p))
    check(seen, "itm", list(losses[matched >= 0]))


def test_eq_7_word_patch_alignment(trial, seen):
    corrupted, encoded, terms = trial.pack[1].corrupted, seen["corrupted"], []
    for word, patch in np.argwhere(corrupted.alignment):
        owners = corrupted.utterances
        picture = list(owners.picture_owner).index(owners.word_owner[word])
        phi = cosine(encoded.words[word], encoded.patches[picture, patch])
        terms.append(1 - phi if corrupted.alignment[word, patch] > 0 else max(phi, 0))
    check(seen, "wpa", terms)


def test_eq_8_intentions(trial, seen):
    probabilities, labels = softmax(seen["understood"].intention_logits), trial.pack[1].intention
    assert probabilities.shape[1] == 17
    check(seen, "intention", [-np.log(probabilities[at, i]) for at, i in enumerate(labels)])


def test_image_loss(trial, seen):
    rankings, terms = trial.pack[1].rankings, []
    for keys, present, owner in zip(seen["product_keys"], *rankings[1:], strict=True):
        if present.sum() > 1:
            query = seen["understood"].picture_query[owner]
            terms.append(-np.log(softmax(keys[present] @ query / np.sqrt(len(query)))[0]))
    check(seen, "image", terms)


def test_eqs_9_to_12_queries():
    rng = np.random.default_rng(0)
    query, keys, values = (rng.normal(size=(rows, 4)).astype(np.float32) for rows in (1, 6, 6))
    allowed = np.array([[True] * 5 + [False]])
    alpha = softmax(query @ keys[:5].T / 2)
    read, weights = memory.knowledge_query(query, Memory(keys, values), allowed)
    np.testing.assert_allclose(weights[:, :5], alpha, atol=1e-6)
    np.testing.assert_allclose(read, alpha @ values[:5], atol=1e-6)
    pictures = np.array([False, True, False, True, False, True])
    _, beta = memory.image_pointer(read, Memory(keys, values), allowed, pictures)
    np.testing.assert_allclose(beta[:, [1, 3]], softmax(read @ keys[[1, 3]].T / 2), atol=1e-6)


def test_eqs_13_to_16_weigh_every_loss(seen):
    weights = loss_weights(1, 10, 100)
    assert set(weights) == set(seen["losses"])
    assert [weights[name] for name in ("mlm", "mpm")] == [1, 1]
    assert [weights[name] for name in ("itm", "wpa", "intention")] == [10, 10, 10]
    assert [weights[name] for name in ("text", "image")] == [100, 100]

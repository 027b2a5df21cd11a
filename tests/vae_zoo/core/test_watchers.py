"""Keras callbacks and the history."""

from pathlib import Path

import keras
import pytest

import ode2vae_tf
import vae_zoo
from tests import helpers, zoo_helpers

pytestmark = pytest.mark.usefixtures("in_tmp_path", "uncompiled")


def fit(run_dir=None, callbacks=None):
    config = zoo_helpers.small_config(num_steps=8, num_validations=4)
    return vae_zoo.fit(zoo_helpers.bars(50), config, run_dir, verbose=False, callbacks=callbacks)


def test_early_stopping_ends_a_run_of_either_package():
    def callbacks():
        stop = keras.callbacks.EarlyStopping(min_delta=1e9, patience=1, mode="min")
        return [stop, keras.callbacks.CSVLogger("log.csv")]

    config = helpers.small_config(num_steps=8, num_validations=4)
    forecaster = ode2vae_tf.fit(helpers.oscillators(), config, verbose=False, callbacks=callbacks())
    for model in (forecaster, fit(callbacks=callbacks())):
        assert (model.history.epoch, model.history.history["step"]) == ([0, 1], [2, 4])
        assert {"loss", "val_loss"} < model.history.history.keys()
    assert len(Path("log.csv").read_text().splitlines()) == 3


def test_the_history_of_a_resumed_run_is_whole_and_is_loaded_again():
    def interrupt(epoch, _):
        if epoch == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit("run", [keras.callbacks.LambdaCallback(on_epoch_end=interrupt)])
    assert (
        fit("run").history.history == vae_zoo.load("run").history.history == fit().history.history
    )


def test_a_callback_that_needs_a_compiled_model_is_refused_at_once():
    with pytest.raises(vae_zoo.InputError, match="ReduceLROnPlateau needs a compiled"):
        fit(callbacks=[keras.callbacks.ReduceLROnPlateau()])

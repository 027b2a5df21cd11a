"""From format 1, which releases df7c827 and 3b7b915 both wrote, to format 2."""

from typing import Any

from vae_zoo.core.training.formats import Content

# What a run did that has no such option. These values never follow a new default.
_OPTIONS: dict[str, Any] = {
    "columns": [],
    "drop_columns": [],
    "header_line": None,
    "encoding": "",
    "sheet": "",
    "decimal": "auto",
    "categorical_columns": [],
    "label_column": "",
    "num_labels": None,
    "lower_dim": 0,
    "prior": "auto",
    "num_components": 0,
    "degrees_of_freedom": 10.0,
    "label_weight": 50.0,
    "encoder_limit": 0.0,
}
# pose and celeba each had two presets, which differed in these options.
_RETUNED_OPTIONS = (
    "split_by network filters hidden_units activation latent_dim num_components likelihood noise "
    "noise_scale whiten encoder_limit batch_size learning_rate kl_warmup num_steps "
    "num_validations test_samples"
)


def config(content: Content) -> Content:
    """The file's columns need no change: "data" pins them, as in a new run."""
    options = _OPTIONS | content["options"]
    options.pop("reader_version", None)
    is_retuned = options["dataset"] in ("pose", "celeba")
    return content | {
        "options": options,
        "fingerprint": {"values": content["fingerprint"], "file": None if options["data"] else ""},
        "kept_over_preset": _RETUNED_OPTIONS.split() if is_retuned else [],
    }

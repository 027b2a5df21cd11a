"""The test figures that others have published for the named datasets."""

from ode2vae_tf.config import Config

# Test MSE, PSNR and NLL of Koyuncu (2021), tables 5.1 to 5.8.
_THESIS = {
    "projectile": (0.0016, 30.53, 27.83),
    "pendulum": (0.0007, 33.63, 26.56),
    "balls1": (0.0027, 28.26, 42.51),
    "balls2": (0.0100, 22.22, 96.43),
    "balls3": (0.0196, 18.44, 154.93),
    "balls_mixed": (0.0323, 16.51, 176.58),
    "balls_radii": (0.0172, 19.81, 97.01),
    "dsprites": (0.0384, 15.17, 142.29),
}
_PUBLISHED: dict[str, dict[str, dict[str, float]]] = {
    **{
        dataset: {"Koyuncu (2021)": dict(zip(("mse", "psnr", "nll"), figures, strict=True))}
        for dataset, figures in _THESIS.items()
    },
    "mocap_many": {"Yildiz et al. (2019)": {"mse_forecast": 8.09}},
}


def for_config(config: Config) -> dict[str, dict[str, float]]:
    """Returns test figures by source, if `config` follows the protocol that they were made with."""
    protocol = ("context_length", "sequence_length", "resolution")
    if any(getattr(config, name) != getattr(Config, name) for name in protocol):
        return {}
    return _PUBLISHED.get(config.dataset, {})

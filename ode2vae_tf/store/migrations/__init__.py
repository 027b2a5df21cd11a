"""All that is known of earlier formats. A new format is one more file, and a row here."""

from ode2vae_tf.store.migrations import from_format_1
from ode2vae_tf.store.migrations.from_format_1 import is_digest_of
from vae_zoo.core.training.formats import Migration

__all__ = ["MIGRATIONS", "is_digest_of"]

MIGRATIONS = (Migration(from_format_1.config, from_format_1.weights),)

"""All that is known of earlier formats. A new format is one more file, and a row here."""

from vae_zoo.core.training.formats import Migration
from vae_zoo.store.migrations import from_format_1

MIGRATIONS = (Migration(from_format_1.config),)

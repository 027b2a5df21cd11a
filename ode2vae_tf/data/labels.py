"""What the source of some sequences calls things, so that outputs can do the same."""

import dataclasses


@dataclasses.dataclass(frozen=True)
class Labels:
    """Attributes:
    dates: Whether times are seconds since 1970, in UTC.
    pixel_bytes: Whether values are 0 to 255 although NaN padding has made them floats.
    time_zone: That of the dates: an IANA name, or a fixed offset such as "+02:00".
    in_file_order: Whether sequences come as their table has them, and not sorted by name.
    """

    columns: tuple[str, ...] = ()
    time_column: str = ""
    sequence_column: str = ""
    dates: bool = False
    pixel_bytes: bool = False
    time_zone: str = ""
    control_columns: tuple[str, ...] = ()
    in_file_order: bool = False

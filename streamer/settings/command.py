"""The flags with which another job would make the same picture."""

import shlex

from streamer.settings import Controls, DeviceSettings, PictureSettings, Settings, ShapeSettings, flag

OF_THE_PICTURE = {*PictureSettings.model_fields, *ShapeSettings.model_fields} - {*DeviceSettings.model_fields}


def picture_flags(settings: Settings, controls: Controls) -> str:
    """`controls` are those of now, which a viewer may have changed."""
    now = settings.model_copy(update=controls.model_dump())
    words = []
    for name, value in now.model_dump(include=OF_THE_PICTURE, exclude_defaults=True).items():
        words += [flag(name)] if value is True else [flag(name), str(value)]
    return shlex.join(words)

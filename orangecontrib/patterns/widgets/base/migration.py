"""Migration of widget settings that earlier releases stored in workflows and default files."""

from typing import Any, ClassVar

from Orange.data import Table
from Orange.widgets.settings import Setting


class SettingsMigrationMixin:
    """Loads stored settings under their current names. Must precede `OWWidget` in the MRO.

    To rename a setting, add it to `renamed_settings` in the class that declares the setting, and
    increment `settings_version` for every widget that has it. Never reuse a legacy name. An
    override of `migrate_settings` calls `super()` first, and then uses the current names.
    """

    settings_version: int

    renamed_settings: ClassVar[dict[str, str]] = {}
    """Maps each legacy setting name to its current name. Extends the base classes' tables."""

    @classmethod
    def collect_renamed_settings(cls) -> dict[str, str]:
        """Return the union of `renamed_settings` over this class and its base classes."""
        renamed_settings: dict[str, str] = {}
        for base_class in reversed(cls.__mro__):
            renamed_settings.update(vars(base_class).get("renamed_settings", {}))
        return renamed_settings

    @classmethod
    def migrate_settings(cls, settings: dict[str, Any], version: int) -> None:
        """Rename the legacy keys of `settings` in place if `version` is not the current one."""
        if version < cls.settings_version:
            for legacy_name, current_name in cls.collect_renamed_settings().items():
                if legacy_name in settings:
                    settings[current_name] = settings.pop(legacy_name)


class LegacyColumnNamesMixin(SettingsMigrationMixin):
    """Adds the output columns of settings version 1 to widgets that were saved with that version.

    Downstream widgets in a saved workflow refer to the columns of a pattern table by name.
    """

    renamed_settings = {"sends_former_names": "send_legacy_columns"}

    send_legacy_columns = Setting(False, schema_only=True)

    @classmethod
    def migrate_settings(cls, settings: dict[str, Any], version: int) -> None:
        super().migrate_settings(settings, version)
        if version < 2:
            settings["send_legacy_columns"] = True

    def add_legacy_columns(self, table: Table | None) -> Table | None:
        """Return `table` with a copy of the column "Bits saved" named "Bits gained".

        Returns `table` unchanged unless `send_legacy_columns` is set and `table` is an MTV
        pattern table, which is recognised by its "Rank" column.
        """
        if table is None or not self.send_legacy_columns or "Rank" not in table.domain:
            return table
        legacy_variable = table.domain["Bits saved"].copy(name="Bits gained")
        return table.add_column(legacy_variable, table.get_column("Bits saved"))

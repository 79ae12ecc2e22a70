"""Rebuild the tables of unavailable source files from a previously loaded study."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from engine.data.lineages import parse_name_lineage
from engine.data.name_patterns import is_id_heading
from engine.data.study import Source, Study, is_sheet_of
from engine.errors import InputError
from engine.io.id_matching import UNMATCHED_IDS
from engine.io.tables import Table
from engine.io.type_inference import TypedColumns
from engine.messages import Message
from engine.settings.reading import ROW_NUMBERS, FileChoices
from engine.text import format_count


@dataclass(frozen=True)
class CachedSources:
    study: Study
    sources: tuple[Source, ...]  # the subset of `study.sources` that is reused

    @classmethod
    def from_study(
        cls, study: Study | None, paths: Sequence[Path], choices: Mapping[str, FileChoices]
    ) -> CachedSources | None:
        """Select the sources of `study` among `paths`, or return None. Of `choices`, only `repair_ids` applies."""
        sources = []
        for source in study.sources if study else ():
            if any(source.path == path or is_sheet_of(source.path, path) for path in paths):
                repair = {"repair_ids": choices.get(str(source.path), source.chosen).repair_ids}
                chosen, used = source.chosen.replace_values(**repair), source.used.replace_values(**repair)
                sources.append(replace(source, chosen=chosen, used=used))
        return cls(study, tuple(sources)) if study and sources else None

    def build_tables(self, fresh_names: Collection[str]) -> list[Table]:
        """Rebuild the cached tables, without the redacted columns that `fresh_names` (just read) supersede."""
        superseded = self.study.withheld.intersection(fresh_names)
        return [self._build_table(source, superseded) for source in self.sources if source.block]

    def is_feature_column(self, header: str, cells: Collection[str]) -> bool:
        """Return whether a first column with `header` and `cells` lists features, as in a groups file."""
        features, samples = self.study.column_indices.keys() & cells, set(self.study.ids).intersection(cells)
        return not is_id_heading(header) and len(features) > 2 * len(samples)

    def attach_taxonomy(self, tables: Sequence[Table]) -> list[Message]:
        """Copy the cached lineages to `tables` in place, and return notes.

        Only lineages that were in use are cached. New numeric columns of the same table still count as taxa.
        """
        notes = []
        for table in tables if self._has_format("taxonomy") else ():
            if lineages := {name: self.study.taxa[name] for name in table.names if self.study.taxa.get(name)}:
                new_names = [
                    name
                    for name in table.names
                    if name not in self.study.column_indices and name not in table.typed.levels
                ]
                table.taxa = dict.fromkeys(new_names, ()) | table.taxa | lineages
                if unresolved := [name for name in new_names if not table.taxa[name]]:
                    count = format_count(len(unresolved), "new feature")
                    template = t"no lineage for {count}. Replace the taxonomy file too."
                    notes.append(Message("missing_lineages", template, source=table.source.path.name))
        return notes

    def get_memberships(self) -> list[tuple[str, str]]:
        groups = self.study.groups if self._has_format("groups") else {}
        if not any(source.format == "groups" for source in self.study.sources):  # the tables' own pathway classes
            blocks = {source.block for source in self.sources}
            groups = {name: value for name, value in self.study.groups.items() if self.study.blocks.get(name) in blocks}
        return [(feature, group) for feature, feature_groups in groups.items() for group in feature_groups]

    def restore_metadata(self, study: Study) -> Study:
        """Return the joined `study` with the cached study's redaction state, remarks and metadata notes."""
        blocks = {source.path: source.block for source in study.sources}
        new_blocks = {source.block: blocks[source.path] for source in self.sources if source.block}
        withheld = frozenset(
            name
            for name in self.study.withheld & study.column_indices.keys()
            if study.blocks[name] == new_blocks.get(self.study.blocks[name])
        )
        has_masked_ids = self.study.has_masked_ids and bool(new_blocks)
        problem = study.problem
        if problem and (has_masked_ids or withheld):
            hint = "The project holds no names or ignored columns. If the files are joined by one, replace them all."
            problem = InputError(problem.cause, hint if has_masked_ids else f"{problem.hint} {hint}")
        notes = [note for source in self.sources if not source.block for note in self._get_notes(source)]
        return replace(
            study,
            remarks={n: text for n, text in self.study.remarks.items() if self.study.blocks.get(n) in new_blocks}
            | dict(study.remarks),
            notes=(*study.notes, *notes),
            problem=problem,
            withheld=withheld,
            has_masked_ids=has_masked_ids,
        )

    def _has_format(self, source_format: str) -> bool:
        return any(source.format == source_format for source in self.sources)

    def _get_notes(self, source: Source) -> list[Message]:
        """Return the notes on one file, except the one that every join computes again."""
        return [note for note in self.study.notes if note.source == source.path.name and note.code != UNMATCHED_IDS]

    def _build_table(self, source: Source, superseded: Collection[str]) -> Table:
        study = self.study
        # A column shared by two files, such as the visit, belongs to the first file's block only.
        shared = set(source.id_candidates) - study.withheld - {source.used.id_column}
        names = tuple(
            name
            for name in study.names
            if (
                study.blocks[name] == source.block
                or (name in shared and f"{name} ({source.block})" not in study.column_indices)
            )
            and name != study.repeated_id
            and name not in superseded
        )
        rows = np.flatnonzero(~study.absent.get(source.block, np.zeros(len(study.ids), bool)))
        if len(source.cohort) == 2 and source.cohort[1] in (levels := study.levels.get(source.cohort[0], ())):
            rows = rows[study.get_column(source.cohort[0])[rows] == levels.index(source.cohort[1])]
            names = tuple(dict.fromkeys([source.cohort[0], *names]))
        ids = list(study.ids)
        if study.repeated_id:
            ids = [study.levels[study.repeated_id][int(code)] for code in study.get_column(study.repeated_id)]
            if not source.duplicates and len({ids[row] for row in rows}) == source.shape[0]:
                # The join repeated this source's single row per subject for each visit.
                rows = np.array(sorted({ids[row]: row for row in rows[::-1]}.values()), np.intp)
        values = study.values.T[np.ix_(np.array([study.column_indices[name] for name in names], np.intp), rows)].T
        is_taxonomy_removed = not self._has_format("taxonomy") and any(
            other.format == "taxonomy" for other in study.sources
        )
        is_numbered = source.used.id_column == ROW_NUMBERS and len(study.block_names) == 1 and not source.cohort
        return Table(
            source,
            None if is_numbered else study.id_name,
            [ids[row] for row in rows],
            names,
            TypedColumns(
                values, {name: study.levels[name] for name in names if name in study.levels}, {*study.ordered}
            ),
            {name: study.ignored[name] for name in names if name in study.ignored},
            {
                name: parse_name_lineage(name) if is_taxonomy_removed else study.taxa[name]
                for name in names
                if name in study.taxa
            },
            self._get_notes(source),
        )

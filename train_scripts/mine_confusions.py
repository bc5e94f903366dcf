"""Build the tables that `cged synth` uses, from the corpora of `cged data prepare`.

python train_scripts/mine_confusions.py data/prepared
"""

import json
import sys
from dataclasses import asdict
from pathlib import Path

from cged.formats.files import write_lines
from cged.formats.inputs import read_records
from cged.synth.tables import BUNDLED_TABLES_PATH, mine_tables
from cged.text.units import TextUnit


def main(prepared: Path) -> None:
    def read_corpora(*names: str) -> list[TextUnit]:
        return [unit for name in names for unit in read_records(prepared / f"{name}.jsonl")]

    tables = mine_tables(
        read_corpora("hsk", "essays", "pairs", "everyday"), read_corpora("partial")
    )
    write_lines(
        BUNDLED_TABLES_PATH,
        [json.dumps({"version": 2, "tables": asdict(tables)}, ensure_ascii=False)],
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))

"""CPU time and peak memory of `scenetree summarize --plot` on synthetic predictions for 10 s windows."""

import random
import resource
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

LABELS = ("birds", "insects", "rain", "traffic", "unknown")


def write_predictions(path: Path, hour_count: int) -> None:
    """Write the rows of `hour_count` consecutive files of one hour to `path`."""
    rng = random.Random(0)
    with path.open("w") as file:
        file.write("path,start,end,label,confidence,timestamp\n")
        for hour in range(hour_count):
            time = datetime(2024, 1, 1, tzinfo=UTC) + timedelta(hours=hour)
            name = f"recordings/pond/{time:%Y%m%d_%H%M%S}.WAV"
            for start in range(0, 3600, 10):
                timestamp = (time + timedelta(seconds=start)).isoformat()
                file.write(f"{name},{start}.0,{start + 10}.0,{rng.choice(LABELS)},0.9312,{timestamp}\n")


def main() -> None:
    """Print the measurements for a tenth of a year and for a year."""
    previous_seconds = 0.0
    for hour_count in (876, 8760):
        with TemporaryDirectory() as directory:
            write_predictions(Path(directory, "input.csv"), hour_count)
            arguments = ["summarize", "input.csv", "--timezone", "Europe/Berlin", "--plot", "plot.png"]
            command = [sys.executable, "-m", "scenetree", *arguments]
            subprocess.run(command, cwd=directory, check=True, stdout=subprocess.DEVNULL)
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        seconds, previous_seconds = (
            usage.ru_utime + usage.ru_stime - previous_seconds,
            usage.ru_utime + usage.ru_stime,
        )
        print(f"{hour_count} hours: {seconds:.1f} s of CPU time, {usage.ru_maxrss / 1000:.0f} MB")


if __name__ == "__main__":
    main()

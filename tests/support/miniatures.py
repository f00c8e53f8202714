"""Synthetic archives in the layouts of the public data sets, and a loopback server that injects failures."""

import hashlib
import io
import threading
import zipfile
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import product

import numpy as np
import soundfile
from ruamel.yaml import YAML

from scenetree.datasets.demo import SCENES, synthesize_scene
from scenetree.sampling import seeds

TUT_SCENES = {"cafe/restaurant": "cafe", "park": "park"}


class Mirror:
    """Serves archives, and writes a catalog that points to them.

    `failures[name]` lists what happens to the next requests for a file: a `(status, headers)` pair, a status,
    "truncate", "corrupt" or "ignore_range". Like Zenodo, it refuses the default User-Agent of requests.
    """

    def __init__(self, directory):
        self.files, self.requests, self.datasets = {}, [], {}
        self.failures = defaultdict(list)
        self.sends_content_length = True
        self.catalogue = directory / "catalogue.yaml"
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), MirrorHandler)
        self.server.mirror = self
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.server.shutdown()
        self.server.server_close()

    def publish(self, name):
        parts = {}
        for part, archives in BUILDERS[name](name).items():
            files = {archive: make_zip(members) for archive, members in archives.items()}
            self.files |= files
            parts[part] = {
                "address": f"http://127.0.0.1:{self.server.server_port}/{{name}}",
                "disk_gb": 0.01,
                "archives": [
                    [file, len(data), hashlib.md5(data).hexdigest()] for file, data in files.items()
                ],
            }
        self.datasets[name] = {"title": f"Miniature {name}", "licence": "synthetic", "parts": parts}
        self.write_catalog()

    def replace_archive(self, name, archive, content):
        """Serve `content` as `archive`, and remove its size and MD5 from the catalog."""
        self.files[archive] = content
        for part in self.datasets[name]["parts"].values():
            part["archives"] = [
                [archive, None, None] if row[0] == archive else row for row in part["archives"]
            ]
        self.write_catalog()

    def write_catalog(self):
        YAML().dump(self.datasets, self.catalogue)


class MirrorHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        mirror, name = self.server.mirror, self.path[1:]
        offset = int(self.headers.get("Range", "bytes=0-")[6:-1])
        mirror.requests.append((name, offset))
        failure = mirror.failures[name].pop(0) if mirror.failures[name] else None
        if "python-requests" in self.headers["User-Agent"]:
            self.send_head(403, {})
        elif isinstance(failure, tuple):
            self.send_head(*failure)
        elif isinstance(failure, int) or offset >= len(mirror.files[name]):
            self.send_head(failure or 416, {})
        else:
            offset = 0 if failure == "ignore_range" else offset
            body = mirror.files[name][offset:]
            headers = {"Content-Length": str(len(body))} if mirror.sends_content_length else {}
            self.send_head(206 if offset else 200, headers)
            self.wfile.write({"truncate": body[:40_000], "corrupt": bytes(len(body))}.get(failure, body))

    def send_head(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


def make_zip(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def make_wav(name, scene, rate=44100, subtype="PCM_24", channel_count=2):
    samples = synthesize_scene(SCENES[scene], 0.8, seeds.make_rng(0, name), rate)
    soundfile.write(
        buffer := io.BytesIO(), np.tile(samples[:, None], channel_count), rate, subtype, format="WAV"
    )
    return buffer.getvalue()


def format_rows(rows, separator="\t"):
    return "".join(separator.join(row) + "\r\n" for row in rows)


def build_zenodo_archives(stem, root, lists, audio_files):
    """Return one archive of lists and two of audio, all with the top directory `root`."""
    archives = {f"{stem}.meta.zip": {f"{root}/{name}": text for name, text in lists.items()}}
    for number in (1, 2):
        members = list(audio_files.items())[number - 1 :: 2]
        archives[f"{stem}.audio.{number}.zip"] = {f"{root}/{name}": data for name, data in members}
    return archives


def build_dcase2013(_):
    def build_part(root, clips_per_class):
        clips = product({"bus": "cafe", "busystreet": "street"}.items(), range(1, clips_per_class + 1))
        scenes = {f"{root}/{label}{number:02}.wav": scene for (label, scene), number in clips}
        return {
            f"{root}.zip": {name: make_wav(name, scene, subtype="PCM_16") for name, scene in scenes.items()}
        }

    return {"public": build_part("scenes_stereo", 2), "private": build_part("scenes_stereo_testset", 10)}


def build_tut(name):
    def make_audio_files(rows):
        return {path: make_wav(path, TUT_SCENES[label]) for path, label, _ in rows}

    rows = [
        (f"audio/{letter}{fold:03}_{start}_{start + 30}.wav", label, f"{letter}{fold:03}")
        for (letter, label), fold, start in product(zip("ab", TUT_SCENES, strict=True), range(1, 5), (0, 30))
    ]
    lists = {"meta.txt": format_rows(row[: 2 if name == "tut2016" else 3] for row in rows)}
    for fold in "1234":
        prefix, test_rows = f"evaluation_setup/fold{fold}", [row for row in rows if row[2][-1] == fold]
        lists[f"{prefix}_train.txt"] = format_rows(row[:2] for row in rows if row not in test_rows)
        lists[f"{prefix}_test.txt"] = format_rows(row[:1] for row in test_rows)
        lists[f"{prefix}_evaluate.txt"] = format_rows(row[:2] for row in test_rows)
    development = build_zenodo_archives(f"{name}-development", "TUT", lists, make_audio_files(rows))
    error_list = format_rows([(rows[0][0], "0.2", "0.5", "noise")])
    development[f"{name}-development.error.zip"] = {"TUT/error.txt": error_list}

    rows = [
        (f"audio/{number}.wav", label, f"audio/c00{number}_0_30.wav")
        for number, label in enumerate([*TUT_SCENES] * 2, 1)
    ]
    lists = {
        "evaluation_setup/evaluate.txt": format_rows(row[: 3 if name == "tut2016" else 2] for row in rows)
    }
    evaluation = build_zenodo_archives(f"{name}-evaluation", "nested/TUT", lists, make_audio_files(rows))
    return {"development": development, "evaluation": evaluation}


def build_tau(name):
    options = {"rate": 48000} if name == "tau2019" else {"channel_count": 1}
    segments = ("1-0", "1-1") if name == "tau2022" else ("1",)  # its names add the second within a segment
    rows = [
        (
            f"audio/{label}-lyon-{label[0]}{site}-{segment}-{device}.wav",
            label,
            f"lyon-{label[0]}{site}",
            device,
        )
        for label, site, segment, device in product(("park", "street"), range(4), segments, "ab")
    ]
    lists = {"meta.csv": format_rows([("filename", "scene_label", "identifier", "source_label"), *rows])}
    for subset, sites in (("train", "01"), ("evaluate", "2")):
        subset_rows = [row[:2] for row in rows if row[2][-1] in sites]
        lists[f"evaluation_setup/fold1_{subset}.csv"] = format_rows(
            [("filename", "scene_label"), *subset_rows]
        )
    audio_files = {row[0]: make_wav(*row[:2], **options) for row in rows}
    development = build_zenodo_archives(f"{name}-development", "TAU", lists, audio_files)

    audio_files = {f"audio/{number}.wav": make_wav(str(number), "park", **options) for number in range(3)}
    lists = {"evaluation_setup/fold1_test.csv": format_rows([path] for path in ("filename", *audio_files))}
    evaluation = build_zenodo_archives(f"{name}-evaluation", "TAU", lists, audio_files)
    return {"development": development, "evaluation": evaluation}


def build_esc50(_):
    rows = [
        (
            f"{fold}-{fold}0{index}-A-{index}.wav",
            fold,
            str(index),
            label,
            str(index < 2),
            f"{fold}0{index}",
            "A",
        )
        for fold, (index, label) in product("12345", enumerate(("park", "street", "cafe")))
    ]
    rows += [(f"{fold}-131943-A-0.wav", fold, "0", "park", "True", "131943", "A") for fold in "23"]
    header = ("filename", "fold", "target", "category", "esc10", "src_file", "take")
    members = {f"audio/{row[0]}": make_wav(row[0], row[3], subtype="PCM_16", channel_count=1) for row in rows}
    members["meta/esc50.csv"] = format_rows([header, *rows], ",")
    return {
        "development": {
            "ESC-50-master.zip": {f"ESC-50-33c8ce9/{name}": data for name, data in members.items()}
        }
    }


BUILDERS = {
    "dcase2013": build_dcase2013,
    "tut2016": build_tut,
    "tut2017": build_tut,
    "tau2019": build_tau,
    "tau2020": build_tau,
    "tau2022": build_tau,
    "esc50": build_esc50,
}

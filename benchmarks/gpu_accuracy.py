"""The word error rate on a GPU, beside the CPU's. Any adapter will do, since nothing is timed."""

import argparse

from corpus import word_error_rate, workloads
from report import Targets, table

from hearsee import Transcriber


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="base")
    parser.add_argument("--precisions", nargs="+", default=["auto"])
    parser.add_argument("--work", nargs="+", default=["clips", "other languages", "chapters"])
    arguments, targets, work = parser.parse_args(), Targets(), workloads()
    rows = {}
    for device, precision in [("cpu", "auto"), *(("gpu", one) for one in arguments.precisions)]:
        stt = Transcriber(arguments.model, device=device, precision=precision)
        rows[f"{stt.device}, {stt.build}"] = [
            word_error_rate(work[name], [stt.transcribe(one.samples, language=one.language).text for one in work[name]])
            for name in arguments.work
        ]
    table(["", *arguments.work], [[name, *(f"{rate:.1f}" for rate in rates)] for name, rates in rows.items()])
    (_, cpu), *gpus = rows.items()
    for name, rates in gpus:
        for set_name, rate, reference in zip(arguments.work, rates, cpu, strict=True):
            targets.at_most(f"{name}, {set_name}: points above the CPU", rate - reference, 0.5)
    targets.finish()


if __name__ == "__main__":
    main()

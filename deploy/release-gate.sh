#!/usr/bin/env bash
# Fit a bundle for a new model, and release it only if it passes the gates.
# Usage: release-gate.sh MODEL CLEAN_DATA TEST_DATA RELEASED_FOLDER [options of nccr fit]
set -euo pipefail

gates=(
  --attacks "${ATTACKS:-fgsm,pgd}"
  --min-caught "${MIN_CAUGHT:-0.5}"
  --max-false-alarms "${MAX_FALSE_ALARMS:-0.02}"
)

if (($# < 4)); then
  sed -n '3s/^# //p' "$0" >&2
  exit 2
fi
model=$1 clean=$2 test=$3 released=${4%/}
shift 4
[[ -e $released/model.nccr ]] && set -- --like "$released/model.nccr" "$@"
[[ -e $released/report.json ]] && gates+=(--baseline "$released/report.json")

candidate=$released/candidate
mkdir -p "$candidate"
nccr fit "$model" "$clean" -o "$candidate/model.nccr" "$@"
nccr evaluate "$candidate/model.nccr" "$test" -o "$candidate/report" "${gates[@]}"

cp "$candidate"/report/{report.json,index.html} "$released/"
mv "$candidate/model.nccr" "$released/"
echo "Released $released/model.nccr"

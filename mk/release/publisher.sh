#!/bin/bash
# publisher.sh KEY THROWAWAY VERSION: prints the page's publisher.js, which web/publisher.d.ts describes.
set -euo pipefail

cat <<MODULE
export const key = "$1";
export const throwaway = $2;
export const version = "$3";
MODULE

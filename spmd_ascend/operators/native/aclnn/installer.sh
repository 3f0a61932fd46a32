#!/bin/sh
# Installs a package of operators for spmd-ascend. An archive of its files follows this text.
set -e
place=${ASCEND_OPP_PATH-}
for word; do
    case $word in
    --install-path=*) place=${word#*=} ;;
    --quiet) ;;
    *) echo "error: $word is not emulated: only --install-path=FOLDER and --quiet are" >&2; exit 2 ;;
    esac
done
if [ -z "$place" ]; then
    echo 'error: give --install-path=FOLDER, or first run: eval "$(spmd-ascend env)"' >&2
    exit 2
fi
mkdir -p "$place"
LC_ALL=C sed '1,/^exit 0$/d' "$0" | tar -xzm --no-same-owner -C "$place"
echo "SUCCESS: installed below $place/vendors"
exit 0

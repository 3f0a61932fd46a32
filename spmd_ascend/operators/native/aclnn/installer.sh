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
archive() { LC_ALL=C sed '1,/^exit 0$/d' "$0"; }
archive | tar -xzm --no-same-owner -C "$place"

# Callers that load packages themselves, as EXEC_NPU_CMD does, read their names from here. The newest comes first.
config=$place/vendors/config.ini
touch "$config"
names=$({
    archive | tar -tz | sed -n 's|^\(\./\)\{0,1\}vendors/\([^/]*\)/.*|\2|p'
    sed -n 's/^load_priority=//p' "$config" | tr , '\n'
} | awk 'NF && !seen[$0]++' | paste -sd , -)
others=$(sed '/^load_priority=/d' "$config")
printf '%s\n' "load_priority=$names" ${others:+"$others"} > "$config"
echo "SUCCESS: installed below $place/vendors"
exit 0

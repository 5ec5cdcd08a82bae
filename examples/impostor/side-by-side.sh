#!/bin/sh
# Enrols a genuine agent, and then checks it and an impostor that has memorised
# its public export. It writes to the running system, so start a scratch one:
#
#   go install ./cmd/keepword ./examples/impostor
#   export KEEPWORD_DATA=$(mktemp -d)
#   keepword up &
#   sh examples/impostor/side-by-side.sh
set -eu
public=$(mktemp)
trap 'rm -f "$public"' EXIT

keepword identity enrol guard --exec impostor
keepword ledger export guard >"$public"

printf '\nThe genuine agent:\n'
keepword identity verify guard --exec impostor

printf '\nThe impostor:\n'
if keepword identity verify guard --exec "impostor -temperament other -memorise '$public'"; then
	echo 'The impostor passed.'
	exit 1
fi

#!/bin/sh
# Passes if the DONE on standard input has the square of the number that was asked for.
# What agents wrote is not to be trusted, so only digits are taken from it.
question=$(cat)
digits() { printf '%s' "$question" | sed -n "s/.*\"$1\":{[^}]*\"content\":\"\([0-9]*\)\".*/\1/p"; }

number=$(digits request)
[ -n "$number" ] || exit 125 # The request is at fault, and not the agent.
square=$((number * number))
[ "$(digits reply)" = "$square" ] || { echo "$number squared is $square"; exit 1; }

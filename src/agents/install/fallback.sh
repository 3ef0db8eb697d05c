#!/bin/sh
# Runs in place of gov's hook once that binary is gone, so that read-only does not end unseen.
# `gov install` fills in the next line, with the folder of marks and the agent's replies.
marks='' held='' refused='' lost=''

[ -S "$GOV_SOCKET" ] && exit 0
payload=$(cat)
has() { printf %s "$payload" | grep -Eiq "$1"; }
is_read_only() {
  for mark in "$marks"/*; do
    [ -e "$mark" ] && has "\"(session_?id|session|parent)\": *\"${mark##*/}\"" && return
  done
}

if has '"(hook_event_name|event)": *"(PreToolUse|BeforeTool|before)"'; then
  is_read_only && printf '%s\n' "$refused"
elif has '"(hook_event_name|event)": *"(UserPromptSubmit|BeforeAgent|message)"'; then
  if has '"(prompt|text)": *"( |\\n|\\")*gov: *look'; then
    printf '%s\n' "$held"
  elif is_read_only; then
    printf '%s\n' "$lost"
  fi
fi
exit 0

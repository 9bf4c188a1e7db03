# Reads the backup.json of the backup `id`, and prints one line: the values of the keys in `columns`,
# and then its head, as a JSON object that lacks the closing brace.
# It prints nothing unless the file is whole, and a description of that backup in a known format.

BEGIN {
  RS = "\"" # so text and what lies between texts take turns, however long the lines are
  expected = "{"
  # The head: each key, with a pattern for its value. Only those with a final "?" may be absent.
  word = "(\"[-+,._0-9A-Za-z]*\")"
  form["format"] = "1"
  form["id"] = "\"" id "\""
  form["base"] = form["purpose"] = form["checksum"] = word
  form["lineage"] = form["environment"] = form["data"] = word "?"
  form["size"] = "[0-9]+"
  form["amount"] = "([0-9]+)?"
  form["kind"] = form["source"] = "\".*"
  form["facts"] = form["found"] = "[{].*"
  scalar = "^(true|false|null|-?(0|[1-9][0-9]*)([.][0-9]+)?([eE][-+]?[0-9]+)?)$"
  hex = "[0-9a-fA-F]"
  escape = "\\\\([\"\\\\/bfnrt]|u" hex hex hex hex ")"
}

is_text {
  text = text $0
  if (match($0, /\\+$/) && RLENGTH % 2) {
    text = text "\""
    next
  }
  is_text = 0
  if (!table_depth) take(is_valid(text) ? "s" : "?", "\"" text "\"")
  next
}

{
  is_text = 1
  text = ""
  if (table_depth && !/[][]/) next
  gsub(/[][{}:,]/, " & ")
  gsub(/\r/, " ")
  for (n = 1; n <= NF; n++) take(($n ~ /^[][{}:,]$/) ? $n : (($n ~ scalar) ? "v" : "?"), $n)
}

function give_up() {
  is_broken = 1
  exit
}

function is_valid(rest) {
  gsub(escape, "", rest)
  return !index(rest, "\\") && rest !~ "[\001-\037]"
}

# The sort of a token is its punctuation mark, `s` for text, or `v` for another plain value.
function take(sort, token) {
  # The list of tables is long and of no use here, so only its end is looked for.
  if (table_depth && (table_depth += (sort == "[") - (sort == "]"))) return
  if (!index(expected, sort)) give_up()
  if (sort == "s" && is_key) {
    key[depth] = substr(token, 2, length(token) - 2)
    if (depth == 1 && key[1] in value) give_up()
  }
  if ((depth > 1 || !is_key && !index(":,}", sort)) && key[1] in form)
    value[key[1]] = value[key[1]] token
  if (sort == "s" && !is_key && depth == 3 && key[1] == "manifest" && key[2] == "metadata" && key[3] == "env")
    label = token

  if (sort == "{" || sort == "[") {
    if (sort == "[" && depth == 1 && key[1] == "tables") table_depth = 1
    closer[++depth] = (sort == "{" ? "}" : "]")
    key[depth] = ""
    is_key = (sort == "{")
    expected = (is_key ? "s}" : "sv{[]")
  } else if (sort == ":" || sort == ",") {
    is_key = (sort == "," && closer[depth] == "}")
    expected = (is_key ? "s" : "sv{[")
  } else if (sort == "s" && is_key) {
    expected = ":"
  } else {
    if (sort == closer[depth]) depth--
    is_key = 0
    expected = (depth ? ("," closer[depth]) : "")
  }
}

END {
  if (is_broken || expected != "") exit
  # One with no lineage has its environment only in its manifest.
  if (!("environment" in value) && label ~ "^" word "$") value["environment"] = label
  for (name in form) {
    if (value[name] !~ "^" form[name] "$") exit
    if (value[name] != "") head = head "\"" name "\":" value[name] ","
  }
  count = split(columns, names, " ")
  for (n = 1; n <= count; n++) {
    plain = value[names[n]]
    gsub(/"/, "", plain)
    printf "%s ", (plain == "" ? "-" : plain)
  }
  print "{" head
}

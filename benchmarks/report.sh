# shellcheck shell=bash
# Turns the programs' tables, in files named PART.BUILD.md, into the report and the chart of scripts/benchmark.

# Work; its parts; its least and most points; the goals for geometric mean and worst ratio with AVX-512, and without.
# shellcheck disable=SC2016 # the backquotes are Markdown
goals='`curve_fit`, 10⁴ points and up;large;1e4;1e9;10 4;6 3
`curve_fit`, 50 to 200 points;small;50;200;4 2;3 1.5
`curve_fit`, 10 to 50 points;small;10;50;2 1;2 1
`curve_fit_batch`, 16 to 64 points a curve;batches;16;64;8 5;5 3
20 to 100 parameters, sized at run time;peaks;0;1e9;4 2;2.5 1.5
100 points and up, plain `-O2`;plain;100;1e9;1.5 1;1.5 1
Whole-vector functors with their own Jacobian;functor;0;1e9;1.5 1;1.5 1
`double`-only models, against differences;double;0;1e9;1.5 1;1.5 1'

# column TITLE FILE...: prints "MODEL POINTS VALUE" for each row. A time is in seconds, and a miss is "-".
column() {
  awk -F ' *[|] *' -v title="$1" '
    BEGIN { unit["s"] = 1; unit["ms"] = 1e-3; unit["us"] = 1e-6; unit["ns"] = 1e-9 }
    $2 == "Model" { split("", place); for (k = 2; k < NF; ++k) place[$k] = k; next }
    /^[|]/ && $2 != "---" && title in place {
      words = split($place[title], word, " ")
      print $2, $place["Points"], words == 1 ? word[1] : words == 2 ? word[1] * unit[word[2]] : "-"
    }' "${@:2}"
}

# Makes a table of such lines, with a row for each model and a column for each size.
pivot() {
  awk '
    !($1 in has_model) { has_model[$1]; model[++models] = $1 }
    !($2 in count) { count[$2] = 0; size[++sizes] = $2 }
    { cell[$1, $2] = $3 == "-" ? "missed" : sprintf("%.3g", $3) }
    $3 != "-" { logs[$2] += log($3); ++count[$2] }
    END {
      head = "\n| Model |"; rule = "| --- |"; means = "| geometric mean |"
      for (j = 1; j <= sizes; ++j) {
        head = head " " size[j] (j == 1 ? " points |" : " |"); rule = rule " --- |"
        means = means (count[size[j]] ? sprintf(" %.3g |", exp(logs[size[j]] / count[size[j]])) : " |")
      }
      print head; print rule
      for (i = 1; i <= models; ++i) {
        row = "| " model[i] " |"
        for (j = 1; j <= sizes; ++j) row = row " " cell[model[i], size[j]] " |"
        print row
      }
      print means
    }'
}

# rows_at POINTS FILE: the full rows of one size.
rows_at() {
  echo
  awk -F ' *[|] *' -v points="$1" '$2 == "Model" || $2 == "---" || $4 == points' "$2"
}

# verdict LEAST MOST MEAN WORST: the cells that set the ratios of a range of sizes against a goal. A fit without a
# ratio counts against the goal.
verdict() {
  awk -v least="$1" -v most="$2" -v mean_goal="$3" -v worst_goal="$4" '
    $2 < least + 0 || $2 > most + 0 { next }
    $3 == "-" { ++misses; next }
    { logs += log($3); if (!count++ || $3 < worst) { worst = $3; where = $1 ", " $2 " points" } }
    END {
      mean = count ? exp(logs / count) : 0
      printf "%s / %s | %.3g / %.3g | %s | %s%s |\n", mean_goal, worst_goal, mean, worst, where,
        (mean >= mean_goal && worst >= worst_goal && !misses ? "met" : "**missed**"),
        misses ? "; no ratio for " misses " of " count + misses " fits" : ""
    }'
}

summary() {
  local work part least most wide narrow file instructions goal
  printf '\n## Goals\n\n| Work | Instructions | Goal, geometric mean / worst | Measured | Worst case | |\n'
  echo '| --- | --- | --- | --- | --- | --- |'
  while IFS=';' read -r work part least most wide narrow; do
    for file in "$@"; do
      [[ ${file##*/} == "$part".* ]] || continue
      instructions=$(awk -F ', ' 'NR == 1 { print $(NF - 1) }' "$file")
      if [[ $instructions == AVX-512 ]]; then goal=$wide; else goal=$narrow; fi
      echo "| $work | $instructions | $(column Ratio "$file" | verdict "$least" "$most" "${goal% *}" "${goal#* }")"
    done
  done <<<"$goals"
}

# compare_compilers CLANG_FILE NATIVE_FILE
compare_compilers() {
  local quotients
  quotients=$(paste -d' ' <(column Residua "$1") <(column Residua "$2") |
    awk '{ print $1, $2, $3 == "-" || $6 == "-" ? "-" : $3 / $6 }')
  printf '\nThe time of a fit over that with %s:\n' "$(head -n 1 "$2" | sed 's/.*, //')"
  pivot <<<"$quotients"
  awk '$3 != "-" { logs += log($3); ++count; if ($3 > worst) { worst = $3; where = $1 ", " $2 " points" } }
    END { if (count) printf "\nGeometric mean: %.3g. Worst: %.3g (%s).\n", exp(logs / count), worst, where }' \
    <<<"$quotients"
}

section() {
  local name=${1##*/}
  if [[ $name == clang.native.md ]]; then return; fi
  printf '\n## %s\n\n%s\n' "${name%%.*}" "$(head -n 1 "$1")"
  case ${name%%.*} in
    large | small | batches | peaks | plain | functor | double | dynamic | vectorised)
      printf "\nThe fastest peer's time over Residua's:\n"
      column Ratio "$1" | pivot
      ;;&
    large) rows_at 10000 "$1" ;;
    small) rows_at 100 "$1" ;;
    batches) rows_at 32 "$1" ;;
    peaks) rows_at 2000 "$1" ;;
    plain | functor | double | dynamic | vectorised) ;;
    clang) compare_compilers "$1" "${1%.clang.md}.native.md" ;;
    *) tail -n +2 "$1" ;;
  esac
}

# report FILE...
report() {
  local file rows
  printf '# Benchmarks\n\n%s; one thread unless a table says otherwise.\n' "$(head -n 1 "$1")"
  rows=$(summary "$@")
  if [[ $rows == *" / "*" / "* ]]; then echo "$rows"; fi
  for file in "$@"; do section "$file"; done | sed -E 's/([0-9]) us\b/\1 µs/g'
}

# chart RESULTS PICTURE: each solver's geometric mean time, over the models that all of them solved at every size.
chart() {
  local files=("$1"/{small,large}.native.md) solver
  have gnuplot || { echo "Leaving out the chart, since there is no gnuplot." >&2 && return; }
  [[ -f ${files[0]} && -f ${files[1]} ]] || { echo "The chart needs the parts small and large." >&2 && exit 1; }
  for solver in Residua TinySolver GSL Eigen cminpack Ceres; do
    column "$solver" "${files[@]}" | sed "s/^/$solver /"
  done | awk '
    !($1 in has_solver) { has_solver[$1]; solver[++solvers] = $1 }
    !($3 in has_size) { has_size[$3]; size[++sizes] = $3 }
    $4 != "-" { seconds[$1, $2, $3] = $4; ++solved[$2] }
    END {
      for (model in solved) if (solved[model] == solvers * sizes) kept[++models] = model
      printf "%d", models
      for (k = 1; k <= solvers; ++k) printf " %s", solver[k]
      for (j = 1; j <= sizes; ++j) {
        printf "\n%d", size[j]
        for (k = 1; k <= solvers; ++k) {
          logs = 0
          for (i = 1; i <= models; ++i) logs += log(seconds[solver[k], kept[i], size[j]])
          printf " %g", exp(logs / models)
        }
      }
      print ""
    }' >"$1/speed.dat"
  local head
  read -ra head <"$1/speed.dat"
  mkdir -p "$(dirname "$2")"
  LC_ALL=C.UTF-8 gnuplot -c "$(dirname "${BASH_SOURCE[0]}")/speed.gnuplot" "$1/speed.dat" "$2" "${head[0]}" "${#head[@]}" \
    "$(head -n 1 "${files[0]}")"
  echo "Drew $2" >&2
}

# Arguments: the table of times, the picture, the number of models, the number of columns, and the machine.
set encoding utf8
set terminal pngcairo size 780,330 font "DejaVu Sans,9" background "white"
set output ARG2
columns = int(ARG4)

set linetype 2 linecolor "#0b5cad" linewidth 3 pointtype 7 pointsize 0.9
set linetype 3 linecolor "#d55e00" linewidth 1.5 pointtype 5 pointsize 0.6
set linetype 4 linecolor "#009e73" linewidth 1.5 pointtype 9 pointsize 0.8
set linetype 5 linecolor "#cc79a7" linewidth 1.5 pointtype 11 pointsize 0.8
set linetype 6 linecolor "#e69f00" linewidth 1.5 pointtype 13 pointsize 0.8
set linetype 7 linecolor "#555555" linewidth 1.5 pointtype 6 pointsize 0.7

set border 3 linecolor "#555555"
set grid linetype 1 linecolor "#e6e6e6"
set logscale xy
set tics nomirror scale 0.6, 0 textcolor "black"
set xtics ("10" 10, "100" 100, "10³" 1e3, "10⁴" 1e4, "10⁵" 1e5, "10⁶" 1e6)
set xrange [8:1.3e6]
set xlabel "points" offset 0, 0.6

set multiplot layout 1,2 margins 0.08, 0.98, 0.22, 0.9 spacing 0.08
caption = "Geometric mean of the %s models fitted at every size. One thread, equal accuracy, hand-written Jacobians for peers."
set label 1 sprintf(caption, ARG3) . "\n" . ARG5 at screen 0.5, 0.075 center noenhanced font ",8"
set title "Time of a fit" font ",11" offset 0, -0.5
set key top left reverse Left
set ytics ("100 ns" 1e-7, "1 µs" 1e-6, "10 µs" 1e-5, "100 µs" 1e-4, "1 ms" 1e-3, "10 ms" 1e-2, "100 ms" 0.1, "1 s" 1)
plot for [k = 2:columns] ARG1 using 1:k with linespoints linetype k title columnheader(k)

unset label 1
unset key
set title "Time over Residua's" font ",11" offset 0, -0.5
set ytics ("0.5×" 0.5, "1×" 1, "2×" 2, "5×" 5, "10×" 10, "20×" 20, "50×" 50, "100×" 100)
stats [*:*][*:*] ARG1 skip 1 using ($3 / $2):(column(columns) / $2) nooutput
set yrange [0.8 * (STATS_min_x < 1 ? STATS_min_x : 1):1.3 * STATS_max_y]
plot for [k = 2:columns] ARG1 skip 1 using 1:(column(k) / $2) with linespoints linetype k
unset multiplot

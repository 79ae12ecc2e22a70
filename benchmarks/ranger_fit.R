# Times ranger's fit alone. Prints the best seconds and the mean branch nodes per tree.
arguments <- commandArgs(trailingOnly = TRUE)
table <- read.csv(arguments[1])
numbers <- as.integer(arguments[-1])
x <- as.matrix(table[names(table) != "outcome"])
y <- if (numbers[1] > 0) factor(table$outcome) else table$outcome
best <- Inf
for (run in seq_len(numbers[5])) {
  best <- min(best, system.time(forest <- ranger::ranger(
    x = x, y = y, num.trees = numbers[2], min.node.size = numbers[3], num.threads = numbers[4],
    oob.error = FALSE, verbose = FALSE, seed = 1
  ))[["elapsed"]])
}
cat(best, mean((lengths(forest$forest$split.varIDs) - 1) / 2))

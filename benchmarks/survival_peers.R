# Runs one peer on DIRECTORY/table.csv (features, time, event), and writes DIRECTORY/answer.csv.
# Prints the best CPU seconds of the peer's own work.
#
#     Rscript survival_peers.R pairs|forest|path DIRECTORY REPEATS [NUMBER]
suppressMessages(library(survival))
arguments <- commandArgs(trailingOnly = TRUE)
read_input <- function(name) read.csv(file.path(arguments[2], name))
table <- read_input("table.csv")
x <- as.matrix(table[!names(table) %in% c("time", "event")])
y <- Surv(table$time, table$event)
number <- as.integer(arguments[4])

fit_pairs <- function() {
  apply(pairs, 2, function(pair) {
    design <- cbind(x[, pair], x[, pair[1]] * x[, pair[2]])
    fit <- coxph.fit(design, y, NULL, NULL, NULL, control, NULL, "efron", NULL, resid = FALSE)
    fit$coefficients[3] / sqrt(fit$var[3, 3])
  })
}
fit_forest <- function() {
  ranger::ranger(x = x, y = y, num.trees = number, num.threads = 1, oob.error = FALSE, verbose = FALSE, seed = 1)
}
fit_path <- function() glmnet::glmnet(x, y, "cox", lambda = lambdas, standardize = FALSE)

if (arguments[1] == "pairs") {  # NUMBER pairs, evenly spaced among all
  x <- scale(apply(x, 2, rank))
  pairs <- combn(ncol(x), 2)
  pairs <- pairs[, round(seq(1, ncol(pairs), length.out = number))]
  control <- coxph.control()
}
if (arguments[1] == "path") lambdas <- read_input("lambdas.csv")[[1]]
fit <- get(paste0("fit_", arguments[1]))
best <- Inf
for (run in seq_len(as.integer(arguments[3]))) best <- min(best, sum(system.time(result <- fit())[1:2]))
answer <- switch(arguments[1],
  pairs = result,
  forest = rowSums(predict(result, as.matrix(read_input("test.csv")), num.threads = 1)$chf),
  path = t(as.matrix(result$beta))
)
write.csv(answer, file.path(arguments[2], "answer.csv"), row.names = FALSE)
cat(best)

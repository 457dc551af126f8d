# cv.glmnet's Cox model on given folds. Arguments: a cohort's folder, a table of folds (a column a repeat), the output.
suppressMessages(library(glmnet))
arguments <- commandArgs(TRUE)
x <- t(as.matrix(read.delim(file.path(arguments[1], "expression.tsv.gz"), row.names = 1, check.names = FALSE)))
sheet <- read.delim(file.path(arguments[1], "samples.tsv"), row.names = 1)[rownames(x), ]
time <- sheet[[grep("^time", names(sheet))]]
# glmnet refuses a time of 0, and only the order of times matters.
y <- survival::Surv(time + 1, sheet$event)
set.seed(1)
if (length(arguments) > 1) {
  folds <- read.delim(arguments[2], row.names = 1)[rownames(x), , drop = FALSE]
  risks <- sapply(folds, function(fold) {
    risk <- numeric(nrow(x))
    for (k in unique(fold)) {
      fit <- cv.glmnet(x[fold != k, ], y[fold != k], family = "cox")
      risk[fold == k] <- predict(fit, x[fold == k, ], s = "lambda.min")
    }
    risk
  })
  write.table(data.frame(sample = rownames(x), risks), arguments[3], sep = "\t", row.names = FALSE)
}
cat(system.time(cv.glmnet(x, y, family = "cox"))[["elapsed"]], "\n")

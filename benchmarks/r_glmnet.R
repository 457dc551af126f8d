# Times cv.glmnet on a table that classify.py wrote, and prints its held-out deviances and then its seconds.
suppressMessages(library(glmnet))
arguments <- commandArgs(TRUE)
rows <- as.integer(arguments[2])
data <- matrix(readBin(arguments[1], "double", file.size(arguments[1]) / 8), rows, byrow = TRUE)
x <- data[, -(1:2)]
tune <- function() cv.glmnet(x, data[, 1], family = "binomial", foldid = data[, 2] + 1, alpha = as.numeric(arguments[3]),
                             lambda.min.ratio = 0.01, alignment = "fraction")
fit <- tune()
cat(min(fit$cvm), median(replicate(3, system.time(tune())[["elapsed"]])), "\n")

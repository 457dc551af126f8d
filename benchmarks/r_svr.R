# nu-SVR by e1071, as CIBERSORT's paper describes it: Rscript r_svr.R SIGNATURE MIXTURES OUT TOLERANCE. Prints its seconds.
library(e1071)
files <- commandArgs(TRUE)
read <- function(path) as.matrix(read.delim(path, row.names = 1, check.names = FALSE))
signature <- read(files[1])
mixtures <- read(files[2])
seconds <- system.time({
  x <- (signature - mean(signature)) / sd(signature)
  fractions <- t(apply(scale(mixtures), 2, function(y) {
    tried <- sapply(c(0.25, 0.5, 0.75), function(nu) {
      fit <- svm(x, y, type = "nu-regression", kernel = "linear", nu = nu, scale = FALSE, tolerance = as.numeric(files[4]))
      weights <- pmax(drop(t(fit$coefs) %*% fit$SV), 0)
      weights / sum(weights)
    })
    tried[, which.min(colMeans((x %*% tried - y)^2))]
  }))
})[["elapsed"]]
write.table(fractions, files[3], sep = "\t", quote = FALSE, col.names = NA)
cat(seconds)

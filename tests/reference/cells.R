# Regenerates cells_*.tsv.gz, from simulated data: cd tests/reference && Rscript cells.R
# Made with R 4.2.2 and e1071 1.7.
library(e1071)
set.seed(1)
save <- function(x, name) write.table(x, gzfile(paste0("cells_", name, ".tsv.gz")), sep = "\t", quote = FALSE, col.names = NA)

genes <- sprintf("feature%03d", 1:80)
signature <- round(matrix(exp(rnorm(80, 5) + rnorm(80 * 5)), 80, dimnames = list(genes, letters[1:5])), 1)
parts <- prop.table(matrix(rgamma(5 * 6, 0.8), 5), 2)
mixtures <- round(signature %*% parts * exp(rnorm(80 * 6, 0, 0.3)), 1)
colnames(mixtures) <- paste0("s", 1:6)
x <- (signature - mean(signature)) / sd(signature)
fits <- t(apply(scale(mixtures), 2, function(y) {
  tried <- sapply(c(0.25, 0.5, 0.75), function(nu) {
    fit <- svm(x, y, type = "nu-regression", kernel = "linear", nu = nu, scale = FALSE, tolerance = 1e-7)
    prop.table(pmax(drop(t(fit$coefs) %*% fit$SV), 0))
  })
  errors <- sqrt(colMeans((x %*% tried - y)^2))
  best <- tried[, which.min(errors)]
  c(best, rmse = min(errors), correlation = cor(drop(x %*% best), y))
}))
save(signature, "signature")
save(mixtures, "mixtures")
save(fits, "svr")

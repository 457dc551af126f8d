# Regenerates elastic_net*.tsv.gz from simulated data: cd tests/reference && Rscript elastic_net.R
# Made with R 4.2.2 and glmnet 4.1.6.
suppressMessages(library(glmnet))
set.seed(1)
save <- function(x, name) write.table(x, gzfile(paste0(name, ".tsv.gz")), sep = "\t", quote = FALSE, col.names = NA)

x <- round((matrix(rnorm(40 * 50), 40) + rnorm(40)) %*% diag(runif(50, 0.5, 3)) + 5, 2)
y <- as.numeric(x[, 1] - x[, 2] + rnorm(40) > 0)
weight <- round(runif(40, 0.5, 2), 1)
save(cbind(y, weight, x), "elastic_net_input")
paths <- lapply(c(0.2, 1), function(alpha) {
  fit <- glmnet(x, y, "binomial", weights = weight, alpha = alpha, lambda = 0.2 * 0.5^(0:5), standardize = FALSE,
                penalty.factor = c(1, 2, 0, rep(1, 47)), thresh = 1e-14)
  scaled <- glmnet(x, y, "binomial", alpha = alpha, nlambda = 6, lambda.min.ratio = 0.02, thresh = 1e-14)
  rbind(cbind(alpha, plain = 0, lambda = fit$lambda, t(as.matrix(coef(fit)))),
        cbind(alpha, plain = 1, lambda = scaled$lambda, t(as.matrix(coef(scaled)))))
})
save(signif(do.call(rbind, paths), 7), "elastic_net")

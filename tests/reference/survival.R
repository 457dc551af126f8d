# Regenerates survival_*.tsv.gz, from simulated data: cd tests/reference && Rscript survival.R
# Made with R 4.2.2, survival 3.5.3 and glmnet 4.1.6.
suppressMessages({library(survival); library(glmnet)})
set.seed(1)
save <- function(x, name) write.table(x, gzfile(paste0("survival_", name, ".tsv.gz")), sep = "\t", quote = FALSE, col.names = NA)

n <- 120
x <- round(matrix(rnorm(n * 8), n) + rnorm(n) * 0.6 + 7, 2)
dimnames(x) <- list(sprintf("p%03d", 1:n), paste0("f", 1:8))
sheet <- data.frame(age = round(runif(n, 30, 80)), stage = sample(c("I", "II", "III"), n, TRUE), row.names = rownames(x))
hazard <- exp(0.7 * (x[, 1] - x[, 2]) + 0.3 * (x[, 3] - 7) + 0.03 * (sheet$age - 55) + 0.5 * (sheet$stage == "III"))
death <- rexp(n, hazard / 12); last <- runif(n, 0, 40)
# Whole months make many ties, and some times of 0.
sheet$time <- floor(pmin(death, last)); sheet$event <- as.integer(death < last); sheet$exact <- pmin(death, last)
data <- cbind(sheet, x)
save(data, "input")

control <- coxph.control(eps = 1e-12, toler.chol = 1e-13)
cox <- function(terms) coxph(reformulate(terms, "Surv(time, event)"), data, control = control)
first <- cox(c(colnames(x), "age", "stage"))
p <- summary(first)$coefficients[colnames(x), 5]
refit <- cox(c(names(p)[p <= 0.1], "age", "stage"))
save(summary(first)$coefficients, "first"); save(summary(refit)$coefficients, "refit")

judged <- function(risk) {
  high <- risk > median(risk)
  split <- summary(coxph(Surv(time, event) ~ high, data, control = control))$conf.int
  index <- concordance(Surv(time, event) ~ risk, data, reverse = TRUE)
  test <- survdiff(Surv(time, event) ~ high, data)
  c(concordance = index$concordance, concordance_se = sqrt(index$var), hazard_ratio = split[1], hr_low = split[3],
    hr_high = split[4], log_rank = test$chisq, log_rank_p = pchisq(test$chisq, 1, lower.tail = FALSE))
}
save(cbind(stepwise = judged(predict(refit)), mean = judged(round(rowMeans(x[, c(1, 3)]), 9))), "judged")
tied <- concordance(Surv(time, event) ~ round(f1) + strata(stage), data, reverse = TRUE)
save(c(concordance = tied$concordance, se = sqrt(tied$var)), "tied")
high <- predict(refit) > median(predict(refit))
curve <- survfit(Surv(time, event) ~ 1, data[high, ], conf.type = "log-log")
save(data.frame(time = curve$time, at_risk = curve$n.risk, survival = curve$surv, low = curve$lower, high = curve$upper), "curve")

net <- glmnet(x, Surv(data$exact, data$event), "cox", alpha = 0.2, lambda = c(0.5, 0.2, 0.05), thresh = 1e-13)
save(as.matrix(net$beta), "net")

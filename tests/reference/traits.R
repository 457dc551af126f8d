# Simulated genotypes and traits, and what lm and limma make of them. Run in this folder: Rscript traits.R
library(limma)
set.seed(1)
save_table <- function(table, name) {
  file <- gzfile(paste0("traits_", name, ".tsv.gz"), "w")
  write.table(data.frame(id = rownames(table), table), file, sep = "\t", quote = FALSE, row.names = FALSE)
  close(file)
}
people <- sprintf("p%02d", 1:60)
sheet <- data.frame(age = round(runif(60, 20, 70)), site = sample(c("a", "b", "c"), 60, TRUE), row.names = people)
dosages <- matrix(rbinom(60 * 12, 2, ifelse(sheet$site == "a", 0.5, 0.25)), 60, dimnames = list(people, paste0("rs", 1:12)))
dosages[, 7:12] <- round(abs(dosages[, 7:12] - runif(360, 0, 0.3)), 3)
traits <- round(cbind(t1 = dosages[, 1] + sheet$age / 20, t2 = 2 * (sheet$site == "a"), t3 = 0) + rexp(180), 4)
dosages[sample(720, 12)] <- NA
traits[1:5, 3] <- NA
rows <- NULL
for (transform in c("none", "rank")) for (trait in colnames(traits)) for (variant in colnames(dosages)) {
  data <- data.frame(sheet, y = traits[, trait], g = dosages[, variant])[!is.na(traits[, trait]), ]
  data$g[is.na(data$g)] <- mean(data$g, na.rm = TRUE)
  if (transform == "rank") data$y <- qnorm((rank(resid(lm(y ~ age + site, data))) - 0.5) / nrow(data))
  fit <- unname(coef(summary(lm(y ~ g + age + site, data)))["g", ])
  rows <- rbind(rows, data.frame(transform, feature = trait, variant, effect = fit[1], se = fit[2], t = fit[3], p = fit[4]))
}
rows$fdr <- ave(rows$p, rows$transform, FUN = function(p) p.adjust(p, "BH"))
save_table(cbind(sheet, traits, dosages), "input")
save_table(rows, "lm")
save_table(t(removeBatchEffect(t(traits[, 1:2]), covariates = scale(sheet$age, scale = FALSE),
                               design = model.matrix(~site, sheet))), "removed")

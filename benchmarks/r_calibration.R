# The mean number of genes that limma finds at FDR 0.05 in the draws of calibration.py, and the share of draws with any.
# Given gene sets, the same for its fry.
suppressMessages({library(limma); library(edgeR)})
setwd(commandArgs(trailingOnly = TRUE)[1])
sets <- if (file.exists("sets.gmt")) lapply(strsplit(readLines("sets.gmt"), "\t"), tail, -2)
found <- sapply(sub("sheet$", "", list.files(pattern = "sheet$")), function(run) {
  sheet <- read.csv(paste0(run, "sheet"), row.names = 1)
  genes <- readLines(paste0(run, "genes"))
  values <- matrix(readBin(paste0(run, "values"), "double", length(genes) * nrow(sheet)), length(genes), dimnames = list(genes))
  design <- cbind(1, sheet$group == "case", sheet$batch)
  if (!is.null(sheet$pair)) design <- cbind(design, model.matrix(~ sheet$pair)[, -1])
  if (sheet$logged[1] == "False") {
    counts <- DGEList(values)
    values <- voom(calcNormFactors(counts[filterByExpr(counts, design), , keep.lib.sizes = FALSE]), design)
  }
  # Repeated samples are one block with a common correlation, which some of the genes are enough to show.
  people <- c(sheet$code, sheet$USUBJID)
  shared <- if (!is.null(people)) duplicateCorrelation(values[seq(1, nrow(values), 30), ], design, block = people)$consensus
  p <- if (is.null(sets)) eBayes(lmFit(values, design, block = people, correlation = shared))$p.value[, 2] else fry(values, ids2indices(sets, rownames(values)), design, 2, block = people, correlation = shared)$PValue
  sum(p.adjust(p, "BH") < 0.05, na.rm = TRUE)
})
cat(mean(found), mean(found > 0), "\n")

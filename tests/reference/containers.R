# Regenerates the Bioconductor containers beside it: cd tests/reference && Rscript containers.R
# Made with R 4.2.2, Biobase 2.58.0, SummarizedExperiment 1.28.0 and DESeq2 1.38.3.
suppressMessages({library(Biobase); library(SummarizedExperiment); library(DESeq2)})
counts <- matrix(1:24 * 10L, 6, dimnames = list(c("TP53", "ACTB", "GAPDH", "EGFR", "MYC", "CD4"), paste0("s", 1:4)))
sheet <- data.frame(group = factor(c("tb", "control", "tb", "control")), age = c(30, 41, 52, 63), row.names = colnames(counts))
saveRDS(ExpressionSet(counts + 0, AnnotatedDataFrame(sheet)), "expression_set.rds")
saveRDS(SummarizedExperiment(list(logs = log2(counts), counts = counts), colData = sheet), "summarized_experiment.rds")
saveRDS(SummarizedExperiment(list(counts = Matrix::Matrix(counts, sparse = TRUE)), colData = sheet), "sparse_experiment.rds")
saveRDS(DESeqDataSetFromMatrix(counts, sheet, ~group), "deseq_data_set.rds")

# Matrix eQTL on the files of traits.py, from reading to the table of findings. Prints its seconds last.
library(MatrixEQTL)
folder <- commandArgs(TRUE)[1]
turned <- function(name) SlicedData$new(t(as.matrix(read.delim(file.path(folder, name), row.names = 1))))
seconds <- system.time({
  dosages <- SlicedData$new()
  dosages$fileSliceSize <- 2000
  dosages$LoadFile(file.path(folder, "dosages.tsv"))
  Matrix_eQTL_engine(dosages, turned("traits.tsv"), turned("sheet.tsv"), output_file_name = file.path(folder, "peer.tsv"),
                     pvOutputThreshold = 1e-3, useModel = modelLINEAR, verbose = FALSE)
})[["elapsed"]]
cat("\n", seconds, "\n")

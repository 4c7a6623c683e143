# Writes the R files of this folder: Rscript make.R
girth <- c(35.2, 40.1, 38.5, 50.5, NA, 48.7)
height <- c(20.5, 21.5, 16.2, 17.8, 22.1, 16.8)
tree <- factor(rep(c("pine", "chêne"), 3))
trees <- data.frame(girth, height, tree, row.names = letters[1:6])

fit <- lm(girth ~ height, trees)
twice <- function(x) 2 * x
small <- data.frame(x = 1:2)
save(twice, fit, small, trees, file = "workspace.rda", compress = "xz")
saveRDS(list(x = cbind(girth, height), tree = tree), "matrix.rds", compress = "bzip2")

labelled <- structure(c(1, 2, 1, 2, 1, 2), labels = c(pine = 1, "chêne" = 2), class = c("haven_labelled", "double"))
tibble <- list(girth = girth, height = height, day = as.Date("2020-01-01") + c(1, 5, 9, 2, 2, 40), tree = labelled)
saveRDS(structure(tibble, row.names = 1:6, class = c("tbl_df", "tbl", "data.frame")), "tibble.rds")
saveRDS(1:1e9, "sequence.rds")

# haven's and bit64's classes are built by hand, so that neither package is needed.
with_columns <- function(...) {
  columns <- c(list(girth = girth, height = height), list(...), list(tree = tree))
  structure(columns, row.names = c(NA, -6L), class = "data.frame")
}
spss <- function(values, ...) structure(values, ..., class = c("haven_labelled_spss", "haven_labelled", "vctrs_vctr"))
saveRDS(with_columns(
  dose = spss(c(0, 2.5, 990, 3.5, 1200, 4.5), na_values = 0, na_range = c(990, Inf)),
  soil = spss(c(1L, 2L, 8L, NA, 1L, 2L), labels = c(clay = 1L, sand = 2L, refused = 8L), na_range = c(8, 9)),
  site = spss(c("n", "s", "x", "n", "n", "s"), labels = c(north = "n", south = "s"), na_values = "x")
), "haven.rds")

words <- c(7L, 0L, -3L, -1L, 0L, NA, 0L, 1L, 40L, 0L, 12L, 0L) # low and high words of 7, -3, NA, 2^32, 40 and 12
count <- readBin(writeBin(words, raw(), endian = "little"), "double", 6, endian = "little")
days <- as.Date("2020-02-28") + c(0, 1, 2, NA, 0, 1)
saveRDS(with_columns(
  count = structure(count, class = "integer64"),
  soil = addNA(factor(c("clay", NA, "sand", "clay", "sand", NA))),
  height = c(1.5, 2.5, 0.5, 4.5, 3.5, 2.5),
  healthy = c(TRUE, NA, FALSE, TRUE, TRUE, FALSE),
  tags = list(1:2, "a", NULL, 3, 4, 5),
  crown = data.frame(width = c(3.5, 2.5, 4.5, 1.5, 5.5, 2.5)),
  date = days,
  integer_date = structure(as.integer(days), class = c("IDate", "Date")),
  instant = as.POSIXct("2020-02-28 13:30:00", tz = "UTC") + 0:5,
  fields = as.POSIXlt(days),
  month = structure(2020 + (1:6) / 12, class = "yearmon"),
  clock = structure(48600 + 0:5, units = "secs", class = c("hms", "difftime")),
  open_ended = structure(c(18320, Inf, 18322, 18340, 18301, 18333), class = "Date")
), "column_types.rds")
saveRDS(`row.names<-`(trees, paste0(2001:2006, ",", c(1, 3, 2))), "row_names.rds")

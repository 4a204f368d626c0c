"""`glioma cohort`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from gliomakit.cli.cohort_options import load_cohort, takes_cohort_options
from gliomakit.cohort.options import ReadOptions

NOTES = """
Only the column id is required. Case, spaces and punctuation in headings do not matter, and usual headings such as
"Patient ID", "OS (months)" and "Vital status" are recognised. To leave a column unread, give --column idh=.

\b
Column                       Content
id                           Text, so that 007 and 1e5 stay as they are
patient, scan_date           Whose study this is, and its date, best as 2021-03-04
study                        A study's folder. Files in the same row replace or add to its scans.
t1, t1c, t2, flair, swi      A file, a DICOM series, or a frame as in `scan.nii.gz#0`
adc, cbv and other maps      The same
mask, labels                 A mask, and its convention
treated                      Yes if the scans were made after treatment
trusted                      Yes overrules the checks of this row's sequences and mask
site, collection, scanner    Text, in which case does not matter
fold                         The cross-validation fold
age, sex                     Years, where 89+ is read as 90; M, F or O
grade                        1 to 4, written as 4, G4 or WHO IV. The marker grade4 follows from it.
idh, codel_1p19q, and so on  Markers, also tert, mgmt, atrx, cdkn2ab, egfr, tp53, pten and chr7_10
os_days, pfs_days            Survival in days. A month is 30.4375 days.
os_event, pfs_event          1 for death or progression
kps, resection               0 to 100; GTR, STR, biopsy or your own word
whole_ml, and so on          Volumes, also core_ml, enhancing_ml, necrotic_ml and oedema_ml

Other columns are kept as covariates. So is a column such as fa or md that names no files, and an eGFR column of kidney
function. A column of lobes is not read as the site.

Markers take the usual words, such as mutant, WT, IDH1 p.R132H and non-codel. 1 and yes mean the alteration, unless the
heading explains its codes. If a key elsewhere in the file says otherwise, you are asked for --direction. Empty cells,
NA, NOS/NEC, indeterminate, not tested and relative co-deletion are unknown. So is a dash, unless its column also
holds a plus. A column for IDH1 is read as idh, and a mutation in an IDH2 column beside it also counts.

Words with two meanings are refused, such as HGG, "R132H negative", and "positive" for ATRX. A negative IDH1 stain rules
out only R132H, so give --value idh:negative=unknown or --value idh:negative=wildtype. A stain of ATRX, TP53 or PTEN
must name the state, as "lost" does.

Semicolons, tabs, decimal commas, grouped thousands, title rows, a row of units, empty rows, and totals under the table
make no difference.

Rows belong to one patient if they share the column patient, or if their ids say so, as in UPENN-GBM-00036_21,
TCGA-DU-5870-02 and sub-01_ses-2. A patient's first study is an untreated one, and then the one with the earliest date.
If a date is missing, it is the one with the lowest id, except that pre and baseline come first, and post, follow, FU
and recur come last. A date such as 01/02/2020 is refused if the order of day and month would change that choice.

\b
Published sheet  What is assumed
UCSF-PDGM        OS is in days.
UPENN-GBM        Patients without a date of death are censored at Survival_Censor.
cBioPortal       Later samples of a patient are left out. IDH and 1p/19q come from Subtype.

In the UPENN-GBM sheet, follow-up scans are treated studies, and GTR_over90percent is read as the resection. In
cBioPortal's, a negative survival time is unknown.

\b
Layout of a folder       Id                            Notes
A folder for each study  The folder's name             A seg file is the mask. BraTS names give its convention.
Files side by side       The name, to its last number  An example is P01_flair.nii.gz.
BIDS                     sub-01, or sub-01_ses-2       participants.tsv is joined, but not session tables.
Decathlon or nnU-Net     The image's name              dataset.json names the channels and the labels.
A tree of DICOM          Patient ID, and the date      The date is added only for a patient with several studies.
"""


@takes_cohort_options
def command(
    table: Annotated[Path, typer.Argument(help="A CSV, TSV or XLSX table, a folder of studies, or a batch.")],
    reading: ReadOptions,
) -> None:
    """Print a cohort as it was understood, as CSV.

    The CSV reads back to the same table. What was renamed, assumed or left out goes to standard error.
    """
    from gliomakit.cli import console
    from gliomakit.cohort.patients import link_copies
    from gliomakit.cohort.write import in_words, table_text

    cohort = load_cohort(table, reading)
    with console.progress_bar() as progress:
        linked, copies = link_copies(cohort, progress=progress)
    for note in copies:
        console.err.print(note)
    if copies:
        cohort = cohort.assign(patient=linked["patient"])
    # As bytes, so that a redirected table is UTF-8 whatever the console's encoding.
    sys.stdout.buffer.write(table_text(in_words(cohort)).encode())
    sys.stdout.flush()

"""The made-up files that the survival module's tests read."""

from support.volumetric import made_up_cohort


def write_cohort_files(folder):
    cohort = made_up_cohort()
    cohort.drop(columns=["codel_1p19q", "mgmt"]).to_csv(folder / "survival.csv", index=False)
    few = cohort[:40].assign(dps=cohort["age"] / 10 - 5)
    few.assign(group=few["dps"].gt(0).map({True: "high", False: "low"}))[["id", "dps", "group"]].to_csv(
        folder / "scores.csv", index=False
    )
    rows = [f"{'IDH1' if row.idh else 'PTEN'}\t{row.id}\tMissense_Mutation" for row in few.itertuples()]
    (folder / "mutations.maf").write_text(
        "\n".join(["Hugo_Symbol\tTumor_Sample_Barcode\tVariant_Classification", *rows])
    )
    return cohort

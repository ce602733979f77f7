(defrule page-faults
  (declare (salience 50))
  (run (wall ?wall))
  (worthwhile (candidate ?id))
  (candidate (id ?id) (shape "faults") (gain ?gain&:(>= ?gain (* ?*least-fault-share* ?wall)))
             (who ?who) (how-many ?threads) (lost ?lost) (count ?count) (function ?function))
  =>
  (assert (finding (candidate ?id) (kind "page_faults") (rule "page-faults")
    (summary "The program spends its time faulting fresh memory in.")
    (remedy "Avoiding those page faults")
    (explanation (str-cat (capital ?who) (plural ?threads " spends " " spend ") (seconds ?lost) " in the kernel on "
                          (count ?count) " page faults."))
    (lead-in "They happen in:")
    (advice (str-cat "if " (either (eq ?function "") "the program" ?function) " gets new memory each time, allocate it once and reuse it "
                     "(for large malloc blocks, raise M_MMAP_THRESHOLD and M_TRIM_THRESHOLD). If it touches one large area once, "
                     "ask for huge pages with madvise(MADV_HUGEPAGE).")))))

; In a trace with no dependencies: a location that does far more of the same work than its peers.

(defglobal
  ; With no waits to go by, less than this many times its peers' work may be a slower core.
  ?*far-more-work* = 1.25)

(defrule busier-than-its-peers
  (run (wall ?wall))
  (worthwhile (candidate ?id))
  (candidate (id ?id) (shape "peers") (who ?who) (how-many ?many) (waiter-count ?peers) (next-load ?usual)
             (load ?load&:(and (>= ?load (* ?*far-more-work* ?usual)) (> ?load (* ?*mostly* ?wall)))))
  =>
  (assert (finding (candidate ?id) (kind "load_imbalance") (rule "busier-than-its-peers")
    (summary (str-cat (capital ?who) (plural ?many " does" " do") " far more of the same work than " (count ?peers) (plural ?peers " peer." " peers.")))
    (remedy "If they are waited for, sharing it evenly")
    (explanation (str-cat (plural ?many "It works" "Each works") " for up to " (seconds ?load) ", and a usual peer for " (seconds ?usual)
                          ". That the peers wait is inferred, since the trace has no dependencies."))
    (lead-in "The excess is in:")
    (advice "move some of that work to the peers: fewer layers in that stage, or a smaller share of the data."))))

(defrule not-far-busier
  (declare (salience -3))
  (candidate (id ?id) (shape "peers"))
  (not (finding (candidate ?id)))
  (not (dismissed (candidate ?id)))
  =>
  (assert (dismissed (candidate ?id) (claims 0) (reason "It is not enough to show, without dependencies, that anybody waits."))))

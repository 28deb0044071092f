# Proofs about the real source, and a model. docs/proofs.md says what they do and do not show.

PACKAGES_proofs := frama-c-base why3 z3 spin gcc python3

PROOFS := $(addprefix proof-,arithmetic parsing doorbell)

.PHONY: proofs $(PROOFS)

proofs: $(PROOFS) ## run Frama-C and Spin, and see each fail on planted faults

$(PROOFS): proof-%: | build/packages/proofs
	@$(PYTHON) tests/proofs/prove.py $* build/proofs/$*

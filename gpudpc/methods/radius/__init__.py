"""The methods whose density is a sum within one radius: DPC, CDPC, FCDPC and DCM-DPC."""

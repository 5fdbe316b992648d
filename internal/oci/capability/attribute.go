package capability

import "encoding/binary"

// PAXRecord is where an archive keeps a file's capabilities.
const PAXRecord = "SCHILY.xattr.security.capability"

// The attribute is five words: the revision with its flags, then the permitted
// and the inheritable set in two halves.
const (
	attributeSize = 20
	revision2     = 0x02000000
	effectiveFlag = 1
)

// Attribute returns what setcap writes for NAMES=+ep.
func (s Set) Attribute() string {
	var data []byte
	for _, word := range []uint32{revision2 | effectiveFlag, uint32(s), 0, uint32(s >> 32), 0} {
		data = binary.LittleEndian.AppendUint32(data, word)
	}
	return string(data)
}

// OfFile are the capabilities that a file carries.
type OfFile struct {
	Permitted Set  `json:"p,omitempty"`
	Effective bool `json:"e,omitempty"`
}

// FromAttribute reads what setcap wrote.
func FromAttribute(attribute string) OfFile {
	data := []byte(attribute)
	if len(data) < attributeSize {
		return OfFile{}
	}
	low, high := binary.LittleEndian.Uint32(data[4:]), binary.LittleEndian.Uint32(data[12:])
	return OfFile{Permitted: (Set(high)<<32 | Set(low)) & All, Effective: data[0]&effectiveFlag != 0}
}

// Required returns what the file must be given in order to start.
// Without the effective flag, a program starts with whichever it can get.
func (f OfFile) Required() Set {
	if !f.Effective {
		return 0
	}
	return f.Permitted
}

func (f OfFile) String() string {
	if f.Permitted != 0 && !f.Effective {
		return f.Permitted.String() + " (permitted only)"
	}
	return f.Permitted.String()
}

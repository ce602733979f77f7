// The least that any tool must do with a trace from `generate`: on one thread, and one location after another, have the
// OTF2 library hand over every event. It prints their number.

#include <otf2/otf2.h>

#include <cinttypes>
#include <cstdio>

namespace {

template <class... Arguments>
OTF2_CallbackCode ignore(Arguments... /*arguments*/) {
  return OTF2_CALLBACK_SUCCESS;
}

}  // namespace

int main(int count, char** words) {
  OTF2_Reader* reader = count == 2 ? OTF2_Reader_Open(words[1]) : nullptr;
  if (reader == nullptr) {
    std::fputs("Usage: decode ANCHOR\n", stderr);
    return 2;
  }
  std::uint64_t locations = 0;
  OTF2_Reader_SetSerialCollectiveCallbacks(reader);
  OTF2_Reader_GetNumberOfLocations(reader, &locations);
  for (std::uint64_t location = 0; location < locations; ++location) OTF2_Reader_SelectLocation(reader, location);
  OTF2_Reader_OpenEvtFiles(reader);
  OTF2_EvtReaderCallbacks* all = OTF2_EvtReaderCallbacks_New();
  OTF2_EvtReaderCallbacks_SetEnterCallback(all, ignore);
  OTF2_EvtReaderCallbacks_SetLeaveCallback(all, ignore);
  OTF2_EvtReaderCallbacks_SetMpiSendCallback(all, ignore);
  OTF2_EvtReaderCallbacks_SetMpiRecvCallback(all, ignore);
  OTF2_EvtReaderCallbacks_SetMpiIsendCallback(all, ignore);
  OTF2_EvtReaderCallbacks_SetMpiIrecvCallback(all, ignore);
  OTF2_EvtReaderCallbacks_SetMpiIsendCompleteCallback(all, ignore);
  OTF2_EvtReaderCallbacks_SetMpiIrecvRequestCallback(all, ignore);
  OTF2_EvtReaderCallbacks_SetMpiCollectiveEndCallback(all, ignore);
  std::uint64_t total = 0;
  for (std::uint64_t location = 0; location < locations; ++location) {
    OTF2_EvtReader* events = OTF2_Reader_GetEvtReader(reader, location);
    std::uint64_t read = 0;
    OTF2_Reader_RegisterEvtCallbacks(reader, events, all, nullptr);
    if (OTF2_Reader_ReadAllLocalEvents(reader, events, &read) != OTF2_SUCCESS) return 1;
    OTF2_Reader_CloseEvtReader(reader, events);
    total += read;
  }
  OTF2_EvtReaderCallbacks_Delete(all);
  OTF2_Reader_Close(reader);
  std::printf("%" PRIu64 "\n", total);
}
